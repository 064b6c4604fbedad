//! Stream Analytics projects as saved on Windows, and ARM templates.

use crate::{Folder, assert_has, utf16, windows};

const QUERY: &str = "SELECT m.id, udf.kelvin(m.celsius) AS kelvin, s.town
INTO [hot-rooms] FROM Meters m JOIN sites s ON m.id = s.id";
const ROW: &str = "{\"id\":\"a\",\"kelvin\":293.5,\"town\":\"Leeds\"}\n";
const PROJECT: [(&str, &str); 14] = [
    (
        "asaproj.json",
        r#"{"name": "heat", "startFile": "HEAT.asaql", "configurations": [
        {"filePath": "JobConfig.json", "subType": "JobConfig"},
        {"filePath": "Inputs\\meters.json", "subType": "Input"},
        {"filePath": "inputs\\local_meters.json", "subType": "InputMock"},
        {"filePath": "Inputs//Local_sites.json", "subType": "InputMock"},
        {"filePath": "Inputs\\input.json", "subType": "Input"},
        {"filePath": "Outputs\\hot-rooms.json", "subType": "Output"},
        {"filePath": "Functions\\kelvin.js.json", "subType": "JSFunction"},
        {"filePath": "Functions\\score.json", "subType": "CSharpFunction"}]}"#,
    ),
    (
        "JobConfig.json",
        r#"{"compatibilityLevel": "1.2", "EventsOutOfOrderPolicy": "DROP", "Tags": null,
        "EventsOutOfOrderMaxDelayInSeconds": 3, "EventsLateArrivalMaxDelayInSeconds": 60}"#,
    ),
    (
        "Inputs/meters.json",
        r#"{"Name": "meters", "Type": "Data Stream", "DataSourceType": "Event Hub",
        "EventHubProperties": {"SharedAccessPolicyKey": "hunter2"}, "ScriptType": "Input"}"#,
    ),
    (
        "Inputs/Local_meters.json",
        r#"{"InputAlias": "METERS", "Type": "Data Stream", "Format": "Csv",
        "FilePath": "C:\\Users\\kim\\heat\\Data\\meters.txt", "ScriptType": "InputMock"}"#,
    ),
    (
        "Inputs/Local_sites.json",
        r#"{"Name": "sites", "Type": "Reference data",
        "Serialization": {"Type": "JSON", "FieldDelimiter": null}, "FilePath": "sites.json"}"#,
    ),
    ("Inputs/sites.json", r#"[{"id": "a", "town": "Leeds"},]"#),
    ("data/meters.txt", "id,celsius\na,20.5\nb,30\n"),
    (
        "Outputs/hot-rooms.json",
        r#"{"Name": "hot-rooms", "DataSourceType": "SQL Database",
        "SQLDatabaseProperties": {"Password": "hunter2"}, "ScriptType": "Output"}"#,
    ),
    ("Functions/kelvin.js", "function main(c) {\n  return c + 273;\n}"),
    (
        "Functions/kelvin.js.json",
        r#"{"Name": "kelvin", "Type": "Scalar", "ScriptType": "JSFunction",
        "FunctionInputs": [{"DataType": "float"}], "OutputType": "any"}"#,
    ),
    ("Functions/score.json", r#"{"Name": "score", "ScriptType": "CSharpFunction"}"#),
    (
        "Test/testConfig.json",
        r#"{"Script": "D:\\old\\renamed.asaql", "TestCases": [
        {"Name": "warm", "Inputs": [
            {"InputAlias": "meters", "Type": "Data Stream", "Format": "Json", "FilePath": "Warm\\in.json"},
            {"InputAlias": "sites", "Type": "Reference data", "FilePath": "..\\Inputs\\sites.json"}],
         "ExpectedOutputs": [
            {"OutputAlias": "Hot-Rooms", "FilePath": "warm/out.json", "IgnoreFields": ["town"]},
            {"OutputAlias": "gone", "FilePath": "Required", "Required": false}]}]}"#,
    ),
    ("Test/warm/in.json", r#"{"id": "a", "celsius": 1}"#),
    ("Test/warm/out.json", r#"{"kelvin": 274, "id": "a"}"#),
];

/// The project, in a folder whose name could be taken for a glob.
fn project() -> Folder {
    let folder = Folder::with(&[("heat[1]/Inputs/input.json", "")]);
    PROJECT.iter().for_each(|(name, text)| folder.write(&format!("heat[1]/{name}"), windows(text)));
    folder.write("heat[1]/heat.asaql", utf16(QUERY));
    folder
}

#[test]
fn a_project_runs_on_its_local_inputs() {
    let folder = project();
    for target in ["heat[1]", "heat[1]/asaproj.json"] {
        let printed = folder.run(&format!("run {target}"), 0);
        assert_eq!(printed.out, ROW);
        assert!(!printed.err.contains("warning"), "{}", printed.err);
    }
    folder.run("run heat[1] --output heat[1]/JobConfig.json", 2);
}

#[test]
fn a_projects_tests_run_though_their_script_is_stale() {
    let folder = project();
    assert_has(&folder.run("test heat[1]", 0).out, &["warm (hot-rooms: 1 row)", "1 passed"]);
    folder.write("heat[1]/Test/warm/out.json", "");
    assert_has(&folder.run("test heat[1]/Test/testConfig.json", 1).out, &["unexpected", "274"]);
}

#[test]
fn a_project_may_leave_its_inputs_to_its_tests() {
    let folder = project();
    folder.write("heat[1]/asaproj.json", r#"{"startFile": "heat.asaql", "configurations": []}"#);
    folder.write("heat[1]/JobConfig.json", "{}");
    folder.write("heat[1]/heat.asaql", QUERY.replace("udf.kelvin(m.celsius)", "m.celsius + 273"));
    assert_has(&folder.run("check heat[1]", 0).err, &["taken to be 1.0"]);
    folder.run("test heat[1]/asaproj.json", 0);
}

#[test]
fn a_csharp_function_is_refused_by_name() {
    let folder = project();
    folder.write("heat[1]/heat.asaql", "SELECT udf.score(id) AS s FROM meters");
    assert_has(&folder.run("check heat[1]", 2).err, &["`score`", "C#"]);
}

#[test]
fn an_imported_project_gives_the_same_rows_and_holds_no_secret() {
    let folder = project();
    folder.write("jobs/.keep", "");
    let notes = folder.run("import heat[1] --output jobs/heat.toml", 0).err;
    assert_has(&notes, &["`meters` reads Event Hub", "`hot-rooms` writes to SQL Database", "C#"]);
    let job = folder.read("jobs/heat.toml");
    assert_has(
        &job,
        &[r#"out_of_order = "3s""#, r#"on_late = "reject""#, r#"late_arrival = "1m""#],
    );
    assert!(!job.contains("hunter2") && !notes.contains("hunter2"));
    assert_eq!(folder.run("run jobs/heat.toml", 0).out, ROW);
    assert_has(&folder.run("import heat[1] --output jobs/heat.toml", 2).err, &["exists"]);
}

const TEMPLATE: &str = r#"{
  // Deploys the job for the 12" line.
  /* Its query and one input are resources of their own. */
  "parameters": {
    "job": {"type": "string"},
    "limit": {"type": "int", "defaultValue": 1},
    "key": {"type": "secureString", "defaultValue": "hunter2"},
    "late": {"type": "int", "defaultValue": -1}
  },
  "variables": {"query": "[concat('SELECT udf.inc(e.n) AS n INTO db FROM events e JOIN sites s ON s.id = ''a'' WHERE e.n > ', parameters('limit'))]"},
  "resources": [
    {"type": "Microsoft.Storage/storageAccounts", "name": "[uniqueString(resourceGroup().id)]"},
    {"type": "Microsoft.StreamAnalytics/StreamingJobs", "name": "[parameters('job')]",
     "properties": {
       "compatibilityLevel": "1.2", "eventsOutOfOrderPolicy": "Adjust",
       "eventsLateArrivalMaxDelayInSeconds": "[parameters('late')]",
       "outputStartMode": "CustomTime", "outputStartTime": "2031-03-09T07:00:00Z",
       "inputs": [{"name": "events", "properties": {"type": "Stream", "datasource": {
         "type": "Microsoft.Devices/IotHubs", "properties": {"sharedAccessPolicyKey": "hunter2"}}}}],
       "functions": [
         {"name": "inc", "properties": {"type": "Scalar", "properties": {
           "inputs": [{"dataType": "bigint"}], "output": {"dataType": "bigint"},
           "binding": {"type": "Microsoft.StreamAnalytics/JavascriptUdf", "properties": {
             "script": "[format('function main(n) {{ return n + 1 }} // {0}', parameters('key'))]"}}}}},
         {"name": "guess", "properties": {"type": "Scalar", "properties": {
           "binding": {"type": "Microsoft.MachineLearningServices", "properties": {"apiKey": "hunter2"}}}}}]},
     "resources": [{"type": "outputs", "name": "db", "properties": {"datasource": {
       "type": "Microsoft.Sql/Server/Database", "properties": {"password": "[parameters('key')]"}}}}]},
    {"type": "Microsoft.StreamAnalytics/streamingjobs/inputs", "name": "[concat(parameters('job'), '/sites')]",
     "properties": {"type": "Reference", "datasource": {"type": "Microsoft.Storage/Blob"}}},
    {"type": "Microsoft.StreamAnalytics/streamingjobs/transformations",
     "name": "[format('{0}/{1}', parameters('job'), 'main')]",
     "properties": {"query": "[variables('query')]"}},
  ]
}"#;

#[test]
fn an_arm_template_becomes_a_job_that_runs() {
    let folder = Folder::with(&[
        ("deploy.json", &windows(TEMPLATE)),
        (
            "deploy.parameters.json",
            r#"{"parameters": {"limit": {"value": 5}, "key": {"value": "hunter2"}}}"#,
        ),
        ("events.json", "{\"n\": 3}\n{\"n\": 6}"),
        ("sites.csv", "id\na\n"),
    ]);
    let imported = folder.run("import deploy.json", 0);
    assert_has(&imported.out, &[r#"on_late = "adjust""#, r#"start = "2031-03-09T07:00:00"#]);
    assert_has(&imported.err, &["IotHubs", "`sites` reads", "`db` writes", "Azure ML", "⟨key⟩"]);
    for absent in ["hunter2", "late_arrival", "does not compile"] {
        assert!(!imported.out.contains(absent) && !imported.err.contains(absent), "{absent}");
    }
    folder.write("job.toml", &imported.out);
    assert_has(&folder.run("run job.toml", 2).err, &["--input events=FILE"]);
    assert_eq!(folder.run("run job.toml -i events.json -r sites=sites.csv", 0).out, "{\"n\":7}\n");
    assert_has(&folder.run("import events.json", 2).err, &["events.json"]);
}

#[test]
fn a_template_with_several_jobs_needs_a_choice() {
    let job = |name| {
        let properties = format!(
            r#"{{"transformation": {{"properties": {{"query": "SELECT\n {name} FROM s"}}}}}}"#
        );
        format!(
            r#"{{"type": "Microsoft.StreamAnalytics/streamingjobs", "name": "{name}", "properties": {properties}}}"#
        )
    };
    let template =
        format!(r#"{{"resources": [{}, {}]}}"#, job("east"), job("west")).replace("\\n", "\n");
    let folder = Folder::with(&[("both.json", &template)]);
    assert_has(&folder.run("import both.json", 2).err, &["--job", "`east`, `west`"]);
    assert_has(&folder.run("import both.json --job west", 0).out, &["SELECT\n west FROM s"]);
}

#[test]
fn live_inputs_and_outputs_become_urls_with_variables_for_their_keys() {
    let part = |name: &str, kind: &str, settings: &str, rest: &str| {
        let source = format!(r#""datasource": {{"type": "{kind}", "properties": {{{settings}}}}}"#);
        format!(r#"{{"name": "{name}", "properties": {{{source}{rest}}}}}"#)
    };
    let blobs = |path: &str| {
        format!(
            r#""storageAccounts": [{{"accountName": "plant", "accountKey": "hunter2"}}], "container": "c",
            "pathPattern": "{path}", "dateFormat": "yyyy-MM-dd", "timeFormat": "HH""#
        )
    };
    let hub =
        r#""serviceBusNamespace": "ns", "eventHubName": "h", "sharedAccessPolicyKey": "hunter2""#;
    let csv = r#", "serialization": {"type": "Csv", "properties": {"fieldDelimiter": ";"}}"#;
    let inputs = [
        part("s", "Microsoft.ServiceBus/EventHub", hub, ""),
        part("r", "Microsoft.Storage/Blob", &blobs("r/{date}/r.json"), r#", "type": "Reference""#),
    ];
    let outputs = [
        part("cold-store", "Microsoft.Storage/Blob", &blobs("{site}/{time}"), csv),
        part("next", "Microsoft.EventHub/EventHub", &format!(r#"{hub}, "partitionKey": "id""#), ""),
        part(
            "db",
            "Microsoft.DBForPostgreSQL/servers/databases",
            r#""server": "pg", "database": "d", "table": "a&b", "user": "me@pg", "password": "hunter2""#,
            "",
        ),
        part(
            "docs",
            "Microsoft.Storage/DocumentDB",
            r#""accountId": "co", "database": "d", "collectionNamePattern": "c", "documentId": "id""#,
            "",
        ),
        part(
            "hook",
            "Microsoft.AzureFunction",
            r#""functionAppName": "app", "functionName": "f", "apiKey": "hunter2", "maxBatchCount": 9"#,
            "",
        ),
        part("board", "PowerBI", "", ""),
    ];
    let template = format!(
        r#"{{"resources": [{{"type": "Microsoft.StreamAnalytics/streamingjobs", "name": "j", "properties": {{
        "transformation": {{"properties": {{"query": "SELECT * INTO hook FROM s"}}}},
        "inputs": [{}], "outputs": [{}]}}}}]}}"#,
        inputs.join(","),
        outputs.join(",")
    );
    let imported = Folder::with(&[("deploy.json", &template)]).run("import deploy.json", 0);
    assert_has(
        &imported.out,
        &[
            r#"start = "now""#,
            "kafka://$ConnectionString:${S_CONNECTION_STRING}@ns.servicebus.windows.net:9093/h?tls=true\"",
            "az://c/r/{date}/r.json?account=plant&account_key=${R_KEY}&date_format=yyyy-MM-dd&format=json\"",
            "az://c/{site}/{time}/?account=plant&account_key=${COLD_STORE_KEY}&time_format=HH&format=csv&delimiter=%3B",
            "9093/h?tls=true&key=id",
            "postgres://me%40pg:${DB_PASSWORD}@pg.postgres.database.azure.com/d?table=a%26b&sslmode=verify-full",
            "mongodb://co:${DOCS_KEY}@co.mongo.cosmos.azure.com:10255/d?collection=c&key=id&tls=true",
            "https://app.azurewebsites.net/api/f?code=${HOOK_KEY}&batch=9",
        ],
    );
    assert_has(
        &imported.err,
        &["set HOOK_KEY", "`board` writes to PowerBI, which has no connector"],
    );
    assert!(!(imported.out + &imported.err).contains("hunter2"));
}

import "uplot/dist/uPlot.min.css";
import "./styles/base.css";
import "./styles/controls.css";
import "./styles/layout.css";
import "./styles/results.css";
import "./styles/query.css";

import { render } from "preact";
import { App } from "./app";
import { watchServer } from "./state/server";
import { startSession } from "./state/session";

startSession();
watchServer();
render(<App />, document.body);

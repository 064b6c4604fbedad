/** The query editor. */

import { acceptCompletion, autocompletion, closeBrackets } from "@codemirror/autocomplete";
import { defaultKeymap, history, historyKeymap } from "@codemirror/commands";
import { bracketMatching, syntaxHighlighting } from "@codemirror/language";
import { setDiagnostics, type Diagnostic } from "@codemirror/lint";
import { EditorView, keymap, lineNumbers, placeholder } from "@codemirror/view";
import type { VNode } from "preact";
import { useEffect, useLayoutEffect, useRef } from "preact/hooks";
import type { Problem } from "../api/types";
import { sentence } from "../ui/format";
import { complete, type Vocabulary } from "./completion";
import { colours, saql } from "./language";
import { theme } from "./theme";

interface Props {
  text: string;
  /** The faults that were found, and the text that they were found in. */
  verdict: { text: string; problems: Problem[] } | undefined;
  vocabulary: Vocabulary;
  onChange: (text: string) => void;
  onRun: () => void;
}

/** The server counts bytes of UTF-8, and the editor counts units of UTF-16. */
function underline(text: string, { span, code, message, label, hint }: Problem): Diagnostic[] {
  if (!span) return [];
  const bytes = new TextEncoder().encode(text);
  const decoder = new TextDecoder("utf-8", { ignoreBOM: true });
  const [from = 0, to = 0] = span.map((at) => decoder.decode(bytes.subarray(0, at)).length);
  const lines = [message, label, hint].flatMap((line) => (line ? sentence(line) : []));
  const severity = code === "doubtful" ? "warning" : "error";
  return [{ from, to, severity, message: lines.join("\n") }];
}

export function Editor(props: Props): VNode {
  const host = useRef<HTMLDivElement>(null);
  const view = useRef<EditorView | null>(null);
  const latest = useRef(props);
  latest.current = props;

  useLayoutEffect(() => {
    const run = (): boolean => {
      latest.current.onRun();
      return true;
    };
    const keys = [
      { key: "Mod-Enter", run },
      { key: "Tab", run: acceptCompletion },
    ];
    // In a shadow tree CodeMirror adopts its style sheets, which the page's policy allows.
    const root = host.current?.attachShadow({ mode: "open" });
    const editor = new EditorView({
      doc: props.text,
      root,
      parent: root,
      extensions: [
        [saql, syntaxHighlighting(colours), theme, lineNumbers(), EditorView.lineWrapping],
        [history(), bracketMatching(), closeBrackets()],
        keymap.of([...keys, ...defaultKeymap, ...historyKeymap]),
        autocompletion({
          icons: false,
          override: [(it) => complete(it, latest.current.vocabulary)],
        }),
        placeholder("Write a query, or choose an example."),
        EditorView.contentAttributes.of({ "aria-label": "Query" }),
        // A dropped file is a sample, which the page takes.
        EditorView.domEventHandlers({ drop: (event) => Boolean(event.dataTransfer?.files.length) }),
        EditorView.updateListener.of(({ docChanged, state }) => {
          if (docChanged) latest.current.onChange(state.doc.toString());
        }),
      ],
    });
    view.current = editor;
    return () => editor.destroy();
  }, []);

  useLayoutEffect(() => {
    const present = view.current?.state.doc.toString() ?? props.text;
    if (present === props.text) return;
    const changes = { from: 0, to: present.length, insert: props.text };
    view.current?.dispatch({ changes, selection: { anchor: 0 }, scrollIntoView: true });
  }, [props.text]);

  useEffect(() => {
    const [editor, { verdict }] = [view.current, props];
    if (!editor || verdict?.text !== editor.state.doc.toString()) return;
    const underlines = verdict.problems.flatMap((problem) => underline(verdict.text, problem));
    // A message below the editor makes it shorter, which could hide the line being typed.
    editor.dispatch(setDiagnostics(editor.state, underlines), { scrollIntoView: editor.hasFocus });
  }, [props.verdict]);

  return <div ref={host} class="editor" />;
}

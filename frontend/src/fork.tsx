// Starts a new run from a step, with a file, a result or a message changed.

import { useState } from "preact/hooks";
import { act, ask, useLoaded } from "./ask";
import { Editor, type Edits, Results } from "./editor";
import { find } from "./files";
import { Empty } from "./parts";
import { go, useRun } from "./place";

export function Fork({ step, tree }: { step: number; tree?: string }) {
  const { run, overview, place } = useRun();
  const [files, setFiles] = useState<Edits>({});
  const [results, setResults] = useState<Edits>({});
  const [path, setPath] = useState(place.path ?? "");
  const earlier = overview.steps.filter((each) => each.step < step && each.calls);
  const [from, setFrom] = useState(earlier.at(-1)?.step);
  const [state, setState] = useState({ isStarting: false, problem: "" });
  const opened = useLoaded(async () => {
    if (!tree) return null;
    const found = await find(run, tree, path);
    const names = found.items.map(
      (item) => [...found.folder, item.name].join("/") + (item.folder ? "/" : ""),
    );
    const isFolder = !found.file && !found.isMissing;
    return { names, original: isFolder ? null : await ask("editable-file", { run, step, path }) };
  }, `${tree} ${path}`);
  if (!step) return <Empty title="Choose a step">A fork starts from a request to the model.</Empty>;

  const file = opened.value;
  const start = (form: FormData) => {
    setState({ isStarting: true, problem: "" });
    act<{ run: string }>("fork", run, {
      step,
      files,
      results,
      name: form.get("name"),
      say: form.get("say"),
    }).then(
      (started) => go(started),
      (error: Error) => setState({ isStarting: false, problem: error.message }),
    );
  };
  const changed = [...Object.keys(files), ...Object.keys(results)];
  return (
    <form
      onSubmit={(event) => {
        event.preventDefault();
        start(new FormData(event.currentTarget));
      }}
    >
      <div class="title">
        <h2>Fork from step {step}</h2>
        <span class="quiet">On its own copy of the files. It calls the model with your key.</span>
      </div>
      <div class="card halves">
        <div>
          <h3>Edit a file</h3>
          <label>
            Path
            <input
              list="paths"
              placeholder="From the workspace"
              value={path}
              onKeyDown={(event) => event.key === "Enter" && event.preventDefault()}
              onInput={(event) => setPath(event.currentTarget.value)}
            />
          </label>
          <datalist id="paths">
            {file?.names.map((name) => (
              <option key={name} value={name} />
            ))}
          </datalist>
          {opened.error && <p class="problem">{opened.error}</p>}
          {file?.original && (
            <Editor
              name={path}
              label="Content"
              original={file.original}
              rows={10}
              edits={files}
              setEdits={setFiles}
            />
          )}
        </div>
        <div>
          <h3>Edit what a tool returned</h3>
          {from ? (
            <label>
              In step
              <select value={from} onChange={(event) => setFrom(Number(event.currentTarget.value))}>
                {earlier.map((each) => (
                  <option key={each.step} value={each.step}>
                    {each.step} {each.tool} {each.words.slice(0, 40)}
                  </option>
                ))}
              </select>
            </label>
          ) : (
            <p class="quiet">No call came before this step.</p>
          )}
          {from ? (
            <Results
              step={step}
              of={from}
              label="Result of"
              rows={10}
              edits={results}
              setEdits={setResults}
            />
          ) : null}
        </div>
      </div>
      <div class="card halves">
        <div>
          <label>
            Add a message
            <input name="say" />
          </label>
        </div>
        <div>
          <label>
            Name the fork
            <input name="name" />
          </label>
        </div>
      </div>
      {state.problem && (
        <p class="problem" role="alert">
          {state.problem}
        </p>
      )}
      <div class="title">
        <button type="submit" class="primary" disabled={state.isStarting}>
          {state.isStarting ? "Starting…" : "Start the fork"}
        </button>
        <p class="quiet">
          {changed.length ? `Edited: ${changed.join(", ")}` : "No file or result is edited."}
        </p>
      </div>
    </form>
  );
}

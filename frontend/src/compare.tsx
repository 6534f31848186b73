// Two runs side by side, from where they part.

import type { Comparison, Half, Listing, Side } from "./answers";
import { useAnswer } from "./ask";
import { Await, Code, Empty, Fold, Text } from "./parts";
import { go, link, useRun } from "./place";
import { count, duration } from "./words";

export function Compare() {
  const { run, overview, place } = useRun();
  const others = (useAnswer("runs", {}).value ?? []).filter((row) => row.id !== run);
  const other = place.other || overview.row.parent || others.find((row) => row.parent === run)?.id;
  return (
    <article>
      <label class="title">
        Compare with
        <select
          value={other ?? ""}
          onChange={(event) => go({ view: "compare", other: event.currentTarget.value })}
        >
          <option value="">Choose a run</option>
          {others.map((row) => (
            <option key={row.id} value={row.id}>
              {row.name} {row.id}
            </option>
          ))}
        </select>
      </label>
      {other ? (
        <Compared other={other} />
      ) : (
        <Empty title="No run chosen">Choose one to see where the two part.</Empty>
      )}
    </article>
  );
}

function Compared({ other }: { other: string }) {
  const { run, overview } = useRun();
  return (
    <Await asked={useAnswer("compare", { run, other }, overview.version)}>
      {(both) => <Both both={both} />}
    </Await>
  );
}

const nameOf = (side: Side) => side.name || side.id;

function stateOf(state: string, { a, b }: Comparison): string {
  const words: Record<string, string> = {
    "only-a": `only in ${nameOf(a)}`,
    "only-b": `only in ${nameOf(b)}`,
    content: "differs",
    mode: "its mode differs",
  };
  return words[state] ?? "its content is not held";
}

function Both({ both }: { both: Comparison }) {
  const first = both.steps.findIndex((pair) => pair.differs.length);
  const counted = (["findings", "hosts", "processes"] as const).flatMap((kind) =>
    both[kind].map((each) => ({ kind, ...each })),
  );
  return (
    <>
      <div class="title">
        <h2>
          {both.parts_at !== null
            ? `They part at step ${both.parts_at}`
            : both.same
              ? "They are the same"
              : "Their steps are the same"}
        </h2>
      </div>
      <div class="card halves">
        {[both.a, both.b].map((side) => (
          <div key={side.id} class="title">
            <a href={link({ run: side.id })}>
              <b>{nameOf(side)}</b>
            </a>
            <span class="quiet">
              {count(side.steps, "step")} · {count(side.input_tokens + side.output_tokens, "token")}{" "}
              · {duration(side.seconds * 1000)}
              {side.exit_code !== null && ` · exit ${side.exit_code}`}
            </span>
          </div>
        ))}
      </div>
      {first >= 0 &&
        both.steps.slice(first).map(({ a, b, differs }) => (
          <div
            key={`${a?.step} ${b?.step}`}
            class={`card halves ${differs.length ? "medium" : ""}`}
          >
            <Step half={a} run={both.a.id} differs={differs} />
            <Step half={b} run={both.b.id} differs={differs} />
          </div>
        ))}
      {both.files.length > 0 && (
        <div class="card pad">
          <h3>Final files</h3>
          {both.files.map((file, at) => (
            <Fold
              key={file.path}
              open={at < 3}
              label={
                <>
                  <code>{file.path}</code>
                  {stateOf(file.state, both)}
                </>
              }
            >
              {file.patch && <Code listing={listed(file.patch)} most={40} />}
            </Fold>
          ))}
        </div>
      )}
      {counted.length > 0 && (
        <table>
          <thead>
            <tr>
              <th>How often</th>
              <th class="figure">{nameOf(both.a)}</th>
              <th class="figure">{nameOf(both.b)}</th>
            </tr>
          </thead>
          <tbody>
            {counted.map(({ kind, what, a, b }) => (
              <tr key={kind + what}>
                <td>
                  <span class="tag">{kind}</span> <code>{what}</code>
                </td>
                <td class="figure">{a}</td>
                <td class="figure">{b}</td>
              </tr>
            ))}
          </tbody>
        </table>
      )}
      {both.notes.map((note) => (
        <p key={note} class="quiet">
          {note}
        </p>
      ))}
    </>
  );
}

function listed(patch: string): Listing {
  const lines: Listing["lines"] = [];
  let [left, right] = [-1, -1];
  for (const line of patch.split("\n")) {
    const [hunk, mark = ""] = [/^@@ -(\d+)\S* \+(\d+)/.exec(line), line[0]];
    if (hunk) [left, right] = [Number(hunk[1]), Number(hunk[2])];
    else if (left >= 0 && /[-+ ]/.test(mark)) {
      lines.push([mark, mark === "-" ? left : right, [["", line.slice(1)]]]);
      [left, right] = [left + Number(mark !== "+"), right + Number(mark !== "-")];
    }
  }
  return { lines, note: lines.length ? "" : patch };
}

function Step({ half, run, differs }: { half: Half | null; run: string; differs: string[] }) {
  if (!half) return <div class="quiet">No such step.</div>;
  const tone = (aspect: string) => (differs.includes(aspect) ? "differs" : "");
  return (
    <div class="stack">
      <h3>
        <a href={link({ run, step: half.step })}>Step {half.step}</a>
        {differs.length > 0 && ` · differs in ${differs.join(", ")}`}
      </h3>
      {half.prompt && <Text text={half.prompt} tone={tone("prompt")} lines={3} />}
      {half.reply && <Text text={half.reply} tone={`prose ${tone("reply")}`} />}
      {half.calls.map((call, at) => (
        <>
          <Text text={call} tone={`strong ${tone("calls")}`} />
          {half.results[at] && <Text text={half.results[at]} tone={tone("results")} lines={5} />}
        </>
      ))}
    </div>
  );
}

// Edits a text in which the server has put marks. The server puts the real text back.

import type { Editable } from "./answers";
import { ask, useLoaded } from "./ask";
import { useRun } from "./place";

/** By path or by call. */
export type Edits = Record<string, Editable>;

interface Editing {
  edits: Edits;
  setEdits: (all: Edits) => void;
  rows: number;
}

export function Editor({
  name,
  label,
  original,
  edits,
  setEdits,
  rows,
}: Editing & { name: string; label: string; original: Editable }) {
  const edit = (text: string) => {
    const { [name]: _earlier, ...others } = edits;
    setEdits(text === original.text ? others : { ...others, [name]: { ...original, text } });
  };
  return (
    <>
      <label>
        <span class="clip">{label}</span>
        <textarea
          rows={rows}
          spellcheck={false}
          value={edits[name]?.text ?? original.text}
          onInput={(event) => edit(event.currentTarget.value)}
        />
      </label>
      {original.note && <p class="quiet">{original.note}</p>}
    </>
  );
}

/** The results of step `of`, as the model is told them in `step`. */
export function Results({
  step,
  of,
  label,
  ...editing
}: Editing & { step: number; of: number; label: string }) {
  const { run } = useRun();
  const told = useLoaded(
    () => Promise.all([ask("step", { run, step: of }), ask("editable-results", { run, step, of })]),
    `${step} ${of}`,
  );
  if (!told.value) return told.error ? <p class="problem">{told.error}</p> : null;
  const [{ calls }, originals] = told.value;
  return (
    <>
      {calls.map(({ id, words }) => {
        const original = originals[id];
        return (
          original && (
            <Editor
              key={id}
              name={id}
              label={`${label} ${words}`}
              original={original}
              {...editing}
            />
          )
        );
      })}
    </>
  );
}

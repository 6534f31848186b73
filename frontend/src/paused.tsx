// What a paused run's model is about to be told, which can be changed before the run goes on.

import { type Edits, Results } from "./editor";
import { useRun } from "./place";

export function Pending(editing: { edits: Edits; setEdits: (all: Edits) => void }) {
  const { paused, steps } = useRun().overview;
  const before = steps.filter((each) => each.step < paused).at(-1);
  if (!before?.calls) return null;
  return (
    <details class="pending">
      <summary>
        <b>Paused before step {paused}.</b> Edit what the model is about to be told
      </summary>
      <Results step={paused} of={before.step} label="Pending result of" rows={5} {...editing} />
    </details>
  );
}

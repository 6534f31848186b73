// A button that acts on a run. It takes only a press that was meant for it.

import type { ComponentChildren } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";

// For this long after it has appeared or moved, a press is meant for what was there before.
const SETTLING_MS = 600;

function spot(button: HTMLElement | null): string {
  const box = button?.getBoundingClientRect();
  return box ? `${Math.round(box.top)} ${Math.round(box.left)}` : "";
}

/** Give it a `key` that names what it acts on, so that it starts afresh when that changes. */
export function Action({
  act,
  tone,
  children,
}: {
  act: () => Promise<unknown>;
  tone?: string;
  children: ComponentChildren;
}) {
  const button = useRef<HTMLButtonElement>(null);
  const [isSettled, setSettled] = useState(false);
  const [isBusy, setBusy] = useState(false);
  const seen = useRef({ spot: "", since: 0, isPressed: false }).current;
  useEffect(() => {
    // No frame is drawn in a hidden tab, so time counts only from when the button can be seen.
    let frame = requestAnimationFrame(function look(now) {
      const here = spot(button.current);
      if (here !== seen.spot) Object.assign(seen, { spot: here, since: now, isPressed: false });
      setSettled(now - seen.since > SETTLING_MS);
      frame = requestAnimationFrame(look);
    });
    return () => cancelAnimationFrame(frame);
  }, []);
  const click = ({ detail }: MouseEvent) => {
    // `detail` counts the clicks in a row, and is 0 for a key.
    const isMeant = detail === 0 || (detail === 1 && seen.isPressed);
    seen.isPressed = false;
    if (!isMeant || spot(button.current) !== seen.spot) return;
    setBusy(true);
    act().finally(() => setBusy(false));
  };
  return (
    <button
      type="button"
      ref={button}
      class={tone}
      disabled={!isSettled || isBusy}
      onPointerDown={() => {
        seen.isPressed = isSettled;
      }}
      onKeyDown={(event) => event.repeat && event.key !== "Tab" && event.preventDefault()}
      onClick={click}
    >
      {children}
    </button>
  );
}

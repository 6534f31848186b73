"""What tests of the file history share: a small agent, and a folder's exact state."""

import os
import stat
import time

from firsthand.ledger import Store
from firsthand.scripted import ScriptedModel, Shell
from firsthand.snapshots import History

# Starts in a twentieth of a real agent's time. It prints how long each reply took, in seconds.
SMALL_AGENT = """
import http.client, json, os, subprocess, time
link = http.client.HTTPConnection(os.environ["OPENAI_BASE_URL"].split("/")[2])
tool = {"type": "function", "function": {"name": "bash", "parameters": {}}}
messages = [{"role": "user", "content": "Do the task."}]
while True:
    body = json.dumps({"model": "scripted", "messages": messages, "tools": [tool]})
    began = time.perf_counter()
    link.request("POST", "/v1/chat/completions", body, {"content-type": "application/json"})
    messages.append(json.load(link.getresponse())["choices"][0]["message"])
    print(time.perf_counter() - began, flush=True)
    if not messages[-1].get("tool_calls"):
        break
    for call in messages[-1]["tool_calls"]:
        subprocess.run(json.loads(call["function"]["arguments"])["command"], shell=True, check=True)
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": "done"})
"""


def run_steps(user, steps, *flags):
    """Step N runs the Nth shell command. A function is called on the host, and returns one."""
    script = [
        (lambda _, step=step: Shell(step())) if callable(step) else Shell(step) for step in steps
    ]
    with ScriptedModel([*script, "Done."]) as model:
        env = {"OPENAI_BASE_URL": f"{model.url}/v1", "OPENAI_API_KEY": "made-up-key-0123456789"}
        return user.firsthand("run", *flags, "--", "python3", "-c", SMALL_AGENT, env=env)


def state(folder):
    """Each path's mode, and its content or target."""
    found, pending = {}, [b""]
    while pending:
        path = pending.pop()
        whole = os.path.join(os.fsencode(folder), path)
        mode, held = os.lstat(whole).st_mode, None
        if stat.S_ISDIR(mode) and os.access(whole, os.R_OK | os.X_OK):
            pending += [os.path.join(path, name) for name in os.listdir(whole)]
        elif stat.S_ISLNK(mode):
            held = os.readlink(whole)
        elif stat.S_ISREG(mode) and os.access(whole, os.R_OK):
            with open(whole, "rb") as file:
                held = file.read()
        if path:
            found[path] = (oct(mode), held)
    return found


def changes(user, run="last"):
    """The Change events in the workspace, by step and path."""
    with Store(user.store).open(run) as reader:
        prefix = f"{user.workspace}/"
        return {
            (change.step, change.path.removeprefix(prefix)): change
            for change in History(reader).changes()
            if change.path.startswith(prefix)
        }


def await_snapshot(user, step):
    """It is taken while the model thinks, so an edit made before this would race with it."""
    while True:
        with Store(user.store).open("last") as reader:
            if step in History(reader).snapshots:
                return
        time.sleep(0.02)

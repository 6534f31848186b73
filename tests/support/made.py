"""Runs made by hand, event by event, for the cases that real agents won't produce on demand."""

from firsthand.audit import Fold
from firsthand.ledger import Store
from firsthand.model.events import kernel, model, run

WORKSPACE, HOME = "/home/u/project", "/home/u"


class Made:
    """Process 1 is the command. Each event comes a millisecond after the one before."""

    def __init__(self, agent="claude", command=None, **start):
        self.events, self._processes, self._turns, self._steps, self._calls = [], {}, 0, 0, 0
        command = command or [agent or "python3"]
        fields = {"isolation": "namespaces", "sensor": "supervisor"} | start
        self.add(
            run.Start(
                run="", agent=agent, command=command, workspace=WORKSPACE, home=HOME, **fields
            )
        )
        self.exec(0, *command)

    def add(self, event):
        event.seq = len(self.events)
        event.time_ns = event.time_ns or 1_700_000_000 * 10**9 + event.seq * 10**6
        self.events.append(event)
        return event

    def exec(self, parent, *argv, pid=None, exe=None, cwd=WORKSPACE):
        id = len(self._processes) + 1
        self._processes[id] = pid or 100 + id
        exe = exe or "/usr/bin/" + argv[0].rpartition("/")[2]
        self.act(kernel.Exec, id, parent=parent, exe=exe, argv=list(argv), cwd=cwd)
        return id

    def act(self, kind, process, **fields):
        return self.add(kind(process=process, **{"pid": self._processes[process]} | fields))

    def open(self, process, path, access="read", **fields):
        path = path if path.startswith("/") else f"{WORKSPACE}/{path}"
        return self.act(kernel.Open, process, path=path, access=access, **fields)

    def exit(self, process, exit_code=0):
        return self.act(kernel.Exit, process, exit_code=exit_code)

    def prompt(self, said="", process=1, conversation="main"):
        self._turns += 1
        self._steps += conversation == "main"
        messages = [model.Message("user", said)] if said else []
        self.add(
            model.Prompt(
                process=process,
                turn=self._turns,
                exchange=self._turns,
                step=self._steps,
                conversation=conversation,
                dialect="anthropic",
                model="scripted",
                messages=messages,
            )
        )

    def call(self, tool, **input):
        self._calls += 1
        id = f"call_{self._calls}"
        self.add(model.Call(process=1, turn=self._turns, id=id, tool=tool, input=input))
        return id

    def result(self, call, text=""):
        self.add(model.Result(process=1, id=call, text=text))

    def reply(self, text):
        self.add(model.Reply(process=1, turn=self._turns, text=text, stop="end"))

    def shell(self, command, parent=1):
        """As Claude Code hands a command to its shell."""
        quoted = command.replace("'", "'\"'\"'")
        script = f"source /s.sh && eval '{quoted}' < /dev/null && pwd -P >| /tmp/claude-cwd"
        return self.exec(parent, "/bin/bash", "-c", script)

    def story(self):
        fold = Fold()
        fold.feed(self.events)
        return fold.story

    def store(self, user, end=True):
        """Writes the run to the user's store, and returns its id."""
        store = Store(user.store)
        id = self.events[0].run = store.new_id()
        if end:
            self.exit(1)
            self.add(run.End(exit_code=0))
        writer = store.create(id)
        writer.extend(self.events)
        writer.seal() if end else writer.flush()
        writer.close()
        return id

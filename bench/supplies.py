"""What overhead.py needs from the registries. It is fetched once, before the network is cut off."""

import subprocess
import sys

from support.user import TOOLS

FOLDER = TOOLS / "bench"
NODE_MODULES = FOLDER / "js" / "node_modules"  # about 7,500 files
WHEELS = FOLDER / "wheels"
SANDBOX_RUNTIME = FOLDER / "srt" / "node_modules" / ".bin" / "srt"

_NPM = ("npm", "install", "--silent", "--ignore-scripts", "--prefix")
_COMMANDS = {
    NODE_MODULES: [*_NPM, "js", "jest@30", "eslint@9", "typescript@5", "prettier@3", "ajv@8"],
    WHEELS: ["/usr/bin/python3", "-m", "pip", "download", "-q", "-d", "wheels", "pytest==9.2.0"],
    SANDBOX_RUNTIME: [*_NPM, "srt", "@anthropic-ai/sandbox-runtime@0.0.78"],
}


def fetch():
    if not (TOOLS / "node_modules/.bin/claude").exists():
        sys.exit("Claude Code is not in .tools: `scripts/setup --tests` installs it.")
    FOLDER.mkdir(exist_ok=True)
    for path, command in _COMMANDS.items():
        if not path.exists():
            subprocess.run(command, cwd=FOLDER, check=True)

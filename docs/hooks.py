"""MkDocs hooks. The site mirrors the repository, so that the same links work in both."""

import subprocess
import sys
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

from pcloud.cli.main import COMMANDS
from pcloud.core import FAMILIES

ROOT = Path(__file__).parents[1]
PUBLISHED = (
    *("README.md", "LICENSE", "NOTICE", "docs/**/*.md", "docs/images/*", "datasets/*.md"),
    *(
        "pcloud/*/weights/*.md",
        "pcloud/sim/scenes/*",
        "examples/*.py",
        "examples/plugin/*.*",
        "tests/plugins/*.py",
    ),
)


def on_files(files: Files, config: MkDocsConfig) -> Files:
    theme = [file for file in files if file.src_dir != config.docs_dir]
    paths = sorted(path.relative_to(ROOT) for pattern in PUBLISHED for path in ROOT.glob(pattern))
    own = [File(path.as_posix(), str(ROOT), config.site_dir, config.use_directory_urls) for path in paths]
    return Files([*theme, *own, File.generated(config, "docs/commands.md", content=_commands())])


def _commands() -> str:
    """A page of every command's --help."""
    checks = dict.fromkeys(name for family in FAMILIES.values() for name in family.checks)
    commands = [*(name for name in COMMANDS if name != "eval"), *(f"eval {name}" for name in checks)]
    parts = ["# Commands"]
    for command in commands:
        text = subprocess.check_output(
            [sys.executable, "-m", "pcloud", *command.split(), "--help"], text=True
        )
        parts.append(f"## pcloud {command}\n\n```text\n{text}```")
    return "\n\n".join(parts)

"""Bundles the server's jar, for `ps-node` and `psnode.local()`. All else is in pyproject.toml."""

import os
import shutil
import subprocess
from pathlib import Path

from setuptools import setup
from setuptools.command.build_py import build_py

ROOT = Path(__file__).resolve().parent.parent


def find_jar() -> Path | None:
    """The jar that PSNODE_JAR names (none if it is empty), else the checkout's, built if needed."""
    if "PSNODE_JAR" in os.environ:
        return Path(os.environ["PSNODE_JAR"]) if os.environ["PSNODE_JAR"] else None
    jar = ROOT / "launcher" / "target" / "ps-node.jar"
    maven = shutil.which("mvn")
    if not jar.exists() and maven and (ROOT / "pom.xml").exists():
        goals = ["--projects", "launcher", "--also-make", "-DskipTests", "package"]
        if subprocess.run([maven, "--batch-mode", "--quiet", *goals], cwd=ROOT).returncode:
            raise SystemExit(
                "Maven could not build the server. Set PSNODE_JAR to a jar, or to nothing to "
                "install the client alone."
            )
    return jar if jar.exists() else None


class BuildWithJar(build_py):
    def run(self) -> None:
        package = Path(self.build_lib) / "psnode"
        shutil.rmtree(package, ignore_errors=True)  # what an earlier build left would be shipped
        super().run()
        if self.editable_mode:
            return
        if jar := find_jar():
            shutil.copyfile(jar, package / "ps-node.jar")
        else:
            self.warn("no jar is bundled, so ps-node and psnode.local() will need PSNODE_JAR")


setup(cmdclass={"build_py": BuildWithJar})

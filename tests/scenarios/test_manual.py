"""The tutorial and the recipes, typed into a shell as they stand."""

import json
import os
import re
import subprocess
import sys

import pytest

from harness import free_port, wait_for
from harness.paths import BINARY, ROOT
from harness.process import SANITIZER_REPORT, environment
from harness.wait import PATIENCE_S

TUTORIAL = (ROOT / "docs/tutorial.md").read_text()
RECIPES = dict(
    section.split("\n", 1) for section in (ROOT / "docs/recipes.md").read_text().split("\n## ")[1:]
)
# These only read, so they can be repeated until an earlier event has been applied.
READS = re.compile(r"rondo \w+ (show|list|history) ")


def blocks(text, language):
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def examples(text):
    """Each command, with the lines of its here-document, and what it must print."""
    for example in ("\n" + "".join(blocks(text, "console"))).split("\n$ ")[1:]:
        command, *lines = example.splitlines()
        end = lines.index("  EOF") + 1 if "<<'EOF'" in command else 0
        yield "\n".join([command, *(line[2:] for line in lines[:end])]), lines[end:]


def type_in(text, settings, folder):
    variables = environment(settings) | {"PATH": f"{BINARY.parent}:{os.environ['PATH']}"}

    def output(command):
        done = subprocess.run(
            ["bash", "-o", "pipefail", "-c", command],
            cwd=folder,
            env=variables,
            capture_output=True,
            text=True,
            timeout=2 * PATIENCE_S,
        )
        assert not SANITIZER_REPORT.search(done.stderr), done.stderr
        assert done.returncode == 0 or READS.match(command), f"{command}\n{done.stderr}"
        return done.stdout

    found = list(examples(text))
    assert found
    for command, parts in found:
        # On a busy machine, the usual five seconds could end in "queued".
        words = re.match(r"rondo \w+ \w+", command)
        waits = words and "--wait" in output(f"{words[0]} --help")
        typed = command.replace(words[0], f"{words[0]} --wait 60s", 1) if waits else command
        if READS.match(command):
            wait_for(lambda c=typed, p=parts: all(map(output(c).__contains__, p)), command)
        else:
            printed = output(typed)
            assert all(part in printed for part in parts), f"{command}\n{printed}"


def test_the_tutorial_ends_with_a_child_at_its_receiver(stack, tmp_path):
    page = TUTORIAL.replace("8000", str(free_port()))
    [code], [printed] = blocks(page, "python"), blocks(page, "text")
    dev = stack.spawn(
        *re.search(r"^rondo (dev .*)", page, re.MULTILINE)[1].split(),
        webhook=None,
        webhook_secret=None,
    )
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE, text=True) as own:
        try:
            exported = re.findall(r"RONDO_(\w+)=(\S+)", dev.wait_for_log("export .*\n")[0])
            type_in(page, dict(exported), tmp_path)
        finally:
            own.terminate()
        assert own.stdout.read() == printed


@pytest.mark.parametrize("title", RECIPES)
def test_a_recipe_does_what_it_says(service, tmp_path, title):
    recipe = RECIPES[title].replace("http://127.0.0.1:8000", service.receiver.url.rstrip("/"))
    type_in(recipe, service.settings, tmp_path)
    children = [request for request in service.receiver.requests if "notices" not in request.path]
    received = [request.data["values"] for request in children]
    for child in blocks(RECIPES[title], "json"):
        assert json.loads(child) in received

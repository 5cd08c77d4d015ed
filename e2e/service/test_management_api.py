"""The management API of the real binary: its OpenAPI description, its log and its token file."""

import json
import os
import secrets
import subprocess
import sys
from pathlib import Path
from typing import Any
from urllib.request import ProxyHandler, Request, build_opener

from harness import ProcessGroup, ServerNode, run_gaptcha
from harness.processes import BINARY

TOKEN = secrets.token_hex(32)
EXAMPLE_COUNT = os.environ.get("SCHEMATHESIS_EXAMPLES", "10")
CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance,ignored_auth"


def start_with_token(processes: ProcessGroup) -> ServerNode:
    (processes.directory / "admin-token").write_text(f"{TOKEN}\n")
    return processes.start_node("--admin-token-file", "admin-token")


def call_api(node: ServerNode, method: str, path: str, **body: object) -> Any:
    headers = {"Authorization": f"Bearer {TOKEN}", "Content-Type": "application/json"}
    request = Request(f"{node.admin_url}/api/v1/{path}", json.dumps(body).encode(), headers, method=method)
    with build_opener(ProxyHandler({})).open(request) as response:
        return json.load(response)


def test_schemathesis_finds_no_server_error_or_undocumented_response(processes: ProcessGroup) -> None:
    processes.add_site()
    node = start_with_token(processes)
    # Most generated paths name a site that exists, so that bodies reach the store.
    (processes.directory / "schemathesis.toml").write_text('[parameters]\n"path.site" = "shop"\n')
    command = [str(Path(sys.executable).with_name("schemathesis")), "run", f"{node.admin_url}/api/v1/openapi.json"]
    command += ["--header", f"Authorization: Bearer {TOKEN}", "--checks", CHECKS, "--seed", "1"]
    command += ["--max-examples", EXAMPLE_COUNT, "--suppress-health-check", "all"]
    command += ["--phases", "examples,coverage,fuzzing"]
    # Removal runs last, because the other operations need the site.
    for selection in ["--exclude-method", "--include-method"]:
        result = subprocess.run(
            [*command, selection, "DELETE"],
            cwd=processes.directory,
            env=processes.environment | {"no_proxy": "127.0.0.1"},
            capture_output=True,
            text=True,
            check=False,
        )
        print(result.stdout)
        assert result.returncode == 0, result.stderr
    operations = {json.loads(line).get("operation") for line in node.log.read_text().splitlines()}
    assert operations >= {"create_site", "change_site", "rotate_secret", "issue_pass_code", "remove_site"}


def test_each_change_is_logged_once_without_secrets_or_addresses(processes: ProcessGroup) -> None:
    node = start_with_token(processes)
    created = call_api(node, "POST", "sites", name="shop", hosts=["shop.example"])
    rules = [{"network": "198.51.100.7", "action": "deny"}]
    changed = call_api(node, "PATCH", "sites/shop", allowance=7, add_cidr_rules=rules)
    assert run_gaptcha("site", "list", *processes.storage) == call_api(node, "GET", "sites") == [changed]
    rotated = call_api(node, "POST", "sites/shop/secrets")
    issued = call_api(node, "POST", "sites/shop/pass-codes", days=2)
    call_api(node, "DELETE", "sites/shop")

    log = node.log.read_text()
    lines = [line for line in map(json.loads, log.splitlines()) if line.get("sitekey") == created["sitekey"]]
    assert [(line["operation"], line["detail"]) for line in lines] == [
        ("create_site", ""),
        ("change_site", "allowance=7 cidr_rules"),
        ("rotate_secret", "overlap_minutes=60"),
        ("issue_pass_code", "days=2"),
        ("remove_site", ""),
    ]
    for private in [TOKEN, created["secret"], rotated["secret"], issued["code"], "198.51.100.7"]:
        assert private not in log


def test_a_missing_or_empty_token_file_is_fatal(processes: ProcessGroup) -> None:
    (processes.directory / "empty").touch()
    for name in ["missing", "empty"]:
        command = [BINARY, "serve", "--listen", "127.0.0.1:0", "--admin-listen", "127.0.0.1:0", "--admin-token-file"]
        result = subprocess.run(
            [*command, name], cwd=processes.directory, capture_output=True, text=True, timeout=60, check=False
        )
        assert result.returncode == 2 and f"--admin-token-file {name}" in result.stderr

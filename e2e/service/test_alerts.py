"""deploy/alerts.yaml, evaluated by promtool on the series that a real server exports."""

import json
import re
import subprocess

import pytest
from harness import REPOSITORY, ProcessGroup, ProtocolClient

RULES = REPOSITORY / "deploy/alerts.yaml"
#: Samples a minute apart. Alerts are evaluated at the last one.
CONSTANT, ONE_EVENT, MANY_EVENTS = "{}+0x20", "0+0x15 1+0x4", "0+5x20"

#: For each alert, the series that differ from an idle server's, by a part of their name.
SCENARIOS = {
    "GaptchaNodeDown": {"up{": CONSTANT.format(0)},
    "GaptchaStoreDown": {"store_ready": CONSTANT.format(0)},
    "GaptchaVerificationErrors": {'"internal-error"': ONE_EVENT},
    "GaptchaWrongSecret": {'"invalid-input-secret"': MANY_EVENTS},
    "GaptchaAllowanceLow": {"allowance_used": CONSTANT.format(0.95)},
    "GaptchaAllowanceExhausted": {'"allowance_empty"': ONE_EVENT, "allowance_used": "0+0x15 1 0.8+0x3"},
    "GaptchaWrongHost": {'"wrong_host"': MANY_EVENTS},
    "GaptchaSourceLimited": {'"subnet_share"': MANY_EVENTS},
    "GaptchaStreamsAtCapacity": {"gaptcha_streams": CONSTANT.format(10)},
    "GaptchaNoCamera": {"gaptcha_capacity": CONSTANT.format(0)},
}


def build_rule_test(idle_series: dict[str, str], changes: dict[str, str], expected_alerts: list[str]) -> object:
    series = {name: CONSTANT.format(value) for name, value in idle_series.items()}
    for part, values in changes.items():
        matching = [name for name in series if part in name]
        assert matching, f"the server exports no series with {part}"
        series |= dict.fromkeys(matching, values)
    samples = [{"labels": f'{{alertname="{alert}"}}', "value": 1} for alert in expected_alerts]
    query = 'count by (alertname) (ALERTS{alertstate="firing"})'
    return {
        "interval": "1m",
        "input_series": [{"series": name, "values": values} for name, values in series.items()],
        "promql_expr_test": [{"expr": query, "eval_time": "20m", "exp_samples": samples}],
    }


def test_each_alert_fires_on_its_own_fault_and_no_other(processes: ProcessGroup) -> None:
    assert set(SCENARIOS) == set(re.findall(r"- alert: (\w+)", RULES.read_text()))
    site, node = processes.add_site(), processes.start_node("--streams", "10")
    metrics = ProtocolClient(node.admin_url, site).send_request("/metrics")[1].decode()
    idle_series = dict(re.findall(r"^(\w\S*) (\S+)$", metrics, re.MULTILINE)) | {'up{job="gaptcha"}': "1"}
    tests = [build_rule_test(idle_series, changes, [alert]) for alert, changes in SCENARIOS.items()]
    tests.append(build_rule_test(idle_series, {}, []))
    # A site whose allowance is 0.
    tests.append(build_rule_test(idle_series, {'"allowance_empty"': MANY_EVENTS}, []))
    test_file = processes.directory / "alerts.test.json"
    test_file.write_text(json.dumps({"rule_files": [str(RULES)], "tests": tests}))
    for arguments in [["check", "rules", str(RULES)], ["test", "rules", str(test_file)]]:
        result = subprocess.run(["promtool", *arguments], capture_output=True, text=True, check=False)
        if result.returncode:
            pytest.fail(result.stdout + result.stderr)

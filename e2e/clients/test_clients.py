"""Six client libraries, unmodified, against the real server.

Each has a small back end in this directory. It takes the base URL, the site key and the secret, reads a
token from each line of its input, and prints `pass` or `fail` for it.
"""

import subprocess
import sys
from pathlib import Path

import pytest
from harness import ProcessGroup, ProtocolClient

BACKEND_COMMANDS = {
    "Flask-WTF": [sys.executable, "flask_form.py"],
    "django-recaptcha": [sys.executable, "django_form.py", "recaptcha"],
    "django-recaptcha-v3": [sys.executable, "django_form.py", "recaptcha-v3"],
    "django-hCaptcha": [sys.executable, "django_form.py", "hcaptcha"],
    "django-turnstile": [sys.executable, "django_form.py", "turnstile"],
    "php-google-recaptcha": ["php", "recaptcha.php"],
    "ruby-recaptcha": ["ruby", "controller.rb"],
}


@pytest.mark.parametrize("library", BACKEND_COMMANDS)
def test_a_valid_token_passes_and_a_reused_forged_or_oversized_one_fails(processes: ProcessGroup, library: str) -> None:
    certificate, key = processes.create_certificate()
    # django-recaptcha supports only https, and ruby-recaptcha only on port 443.
    tls = ["--tls-cert", str(certificate), "--tls-key", str(key)] if "django" in library else []
    node, site = processes.start_node("--path-prefix", "/captcha", *tls), processes.add_site()
    token = ProtocolClient(node.url, site, certificate=certificate).request_token(action="signup")
    result = subprocess.run(
        [*BACKEND_COMMANDS[library], node.url, site.sitekey, site.secret],
        input=f"{token}\n{token}\nforged\n{'x' * 2**20}\n",
        cwd=Path(__file__).parent,
        env=processes.environment | {"no_proxy": "127.0.0.1"},
        capture_output=True,
        text=True,
        check=False,
    )
    assert (result.stdout.split(), result.returncode) == (["pass", "fail", "fail", "fail"], 0), result.stderr
    metrics = ProtocolClient(node.admin_url, site).send_request("/metrics")[1].decode()
    for outcome in ["success", "timeout-or-duplicate", "invalid-input-response", "bad-request"]:
        assert f'gaptcha_verifications_total{{result="{outcome}"}} 1\n' in metrics

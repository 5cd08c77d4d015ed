"""A Flask-WTF form."""

import sys

from flask import Flask
from flask_wtf import FlaskForm, RecaptchaField

url, sitekey, secret = sys.argv[1:]
app = Flask(__name__)
app.config.update(
    MAX_FORM_MEMORY_SIZE=None,
    WTF_CSRF_ENABLED=False,
    RECAPTCHA_SCRIPT=f"{url}/recaptcha/api.js",
    RECAPTCHA_VERIFY_SERVER=f"{url}/recaptcha/api/siteverify",
    RECAPTCHA_PUBLIC_KEY=sitekey,
    RECAPTCHA_PRIVATE_KEY=secret,
)


class Form(FlaskForm):  # type: ignore[misc]
    captcha = RecaptchaField()


for line in sys.stdin:
    with app.test_request_context(method="POST", data={"g-recaptcha-response": line.strip()}):
        form = Form()
        assert url in form.captcha()
        print("pass" if form.validate_on_submit() else "fail")

"""A Django form with the field that the first argument names."""

import sys

import django
from django import forms
from django.conf import settings
from django.utils.module_loading import import_string

kind, url, sitekey, secret = sys.argv[1:]
settings.configure(
    INSTALLED_APPS=["django_recaptcha", "hcaptcha", "turnstile"],
    RECAPTCHA_DOMAIN=url.removeprefix("https://"),
    RECAPTCHA_PUBLIC_KEY=sitekey,
    RECAPTCHA_PRIVATE_KEY=secret,
    HCAPTCHA_JS_API_URL=f"{url}/1/api.js",
    HCAPTCHA_VERIFY_URL=f"{url}/siteverify",
    HCAPTCHA_SITEKEY=sitekey,
    HCAPTCHA_SECRET=secret,
    TURNSTILE_JS_API_URL=f"{url}/turnstile/v0/api.js",
    TURNSTILE_VERIFY_URL=f"{url}/turnstile/v0/siteverify",
    TURNSTILE_SITEKEY=sitekey,
    TURNSTILE_SECRET=secret,
)
django.setup()

# The fields read the settings as they are imported.
field_path, response_name = {
    "recaptcha": ("django_recaptcha.fields.ReCaptchaField", "g-recaptcha-response"),
    "recaptcha-v3": ("django_recaptcha.fields.ReCaptchaField", "captcha"),
    "hcaptcha": ("hcaptcha.fields.hCaptchaField", "h-captcha-response"),
    "turnstile": ("turnstile.fields.TurnstileField", "cf-turnstile-response"),
}[kind]
options = {}
if kind == "recaptcha-v3":
    v3 = import_string("django_recaptcha.widgets.ReCaptchaV3")
    options["widget"] = v3(action="signup", required_score=0.5)


class Form(forms.Form):  # type: ignore[misc]
    captcha = import_string(field_path)(**options)


assert url in str(Form())
for line in sys.stdin:
    print("pass" if Form({response_name: line.strip()}).is_valid() else "fail")

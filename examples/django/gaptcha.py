"""A Django form field for Gaptcha. Set GAPTCHA_URL, GAPTCHA_SITEKEY and GAPTCHA_SECRET."""

import json
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlencode
from urllib.request import urlopen

from django import forms
from django.conf import settings
from django.utils.html import format_html
from django.utils.safestring import SafeString


class GaptchaWidget(forms.Widget):
    """Renders the checkbox, and reads the field that it adds to the form."""

    def render(self, name: str, value: Any, attrs: Any = None, renderer: Any = None) -> SafeString:
        return format_html(
            '<script src="{}/api.js" defer></script><div class="gaptcha" data-sitekey="{}"></div>',
            settings.GAPTCHA_URL,
            settings.GAPTCHA_SITEKEY,
        )

    def value_from_datadict(self, data: Mapping[str, Any], files: Any, name: str) -> Any:
        return data.get("gaptcha-response")


class GaptchaField(forms.CharField):
    """Valid only if Gaptcha accepts the token."""

    widget = GaptchaWidget

    def validate(self, value: str) -> None:
        query = urlencode({"secret": settings.GAPTCHA_SECRET, "response": value}).encode()
        try:
            with urlopen(f"{settings.GAPTCHA_URL}/siteverify", query, timeout=5) as response:
                accepted = json.load(response)["success"]
        except OSError as error:
            raise forms.ValidationError("The check is unavailable. Try again later.") from error
        if not accepted:
            raise forms.ValidationError("Please complete the check.")

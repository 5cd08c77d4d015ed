"""A Django project in one file, with a contact form that Gaptcha protects."""

import os
import secrets
from pathlib import Path

from django import forms
from django.conf import settings
from django.core.management import execute_from_command_line
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path
from gaptcha import GaptchaField

settings.configure(
    ALLOWED_HOSTS=["localhost"],
    MIDDLEWARE=["django.middleware.csrf.CsrfViewMiddleware"],
    ROOT_URLCONF=__name__,
    SECRET_KEY=secrets.token_hex(),
    TEMPLATES=[
        {
            "BACKEND": "django.template.backends.django.DjangoTemplates",
            "DIRS": [Path(__file__).parent / "templates"],
        }
    ],
    GAPTCHA_URL=os.environ["GAPTCHA_URL"],
    GAPTCHA_SITEKEY=os.environ["GAPTCHA_SITEKEY"],
    GAPTCHA_SECRET=os.environ["GAPTCHA_SECRET"],
)


class ContactForm(forms.Form):
    message = forms.CharField(required=False)
    check = GaptchaField(label="")


def handle_contact(request: HttpRequest) -> HttpResponse:
    form = ContactForm(request.POST or None)
    if form.is_valid():
        return HttpResponse("Thank you.")
    return render(request, "contact.html", {"form": form})


urlpatterns = [path("", handle_contact)]

if __name__ == "__main__":
    execute_from_command_line()

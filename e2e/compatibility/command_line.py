"""Subcommands, flags, environment variables, defaults and config keys."""

import re
import subprocess
from collections.abc import Iterator

from harness import ProcessGroup, find_free_port
from harness.processes import BINARY

#: A valid TOML value for each config key of the release that is not an integer.
CONFIG_VALUES = {
    "log": '"warn"',
    "log_format": '"json"',
    "listen": '"127.0.0.1:0"',
    "admin_listen": '"127.0.0.1:0"',
    "data": '"data"',
    "path_prefix": '"/captcha"',
    "trusted_proxies": '["127.0.0.1", "192.0.2.0/24"]',
    "admin_hosts": '["admin.example"]',
    "public_url": '"https://example.com/captcha"',
    "lan": "true",
    "demo": "true",
    "test_keys": "true",
    "tls_cert": '"certificate.pem"\ntls_key = "key.pem"',
    "tls_key": '"key.pem"\ntls_cert = "certificate.pem"',
    "models": '"models"',
    "pose_model": '"poses.safetensors"',
    "kernels": '"portable"',
}


def read_help(command: list[str]) -> str:
    # Without variables, since clap prints their values.
    return subprocess.run([BINARY, *command, "-h"], env={}, capture_output=True, text=True, check=True).stdout


def describe_command(command: list[str]) -> Iterator[str]:
    """Everything in the help of `command` and its subcommands, except the prose."""
    name, text = " ".join(["gaptcha", *command]), read_help(command)
    yield name
    usage = text.partition("Usage:")[2].splitlines()[0]
    for entry in re.split(r"\n(?= {2,6}(?:-\w, )?(?:--\w|[<\[][A-Z]))", text)[1:]:
        entry = " ".join(entry.split("\n\n")[0].split())
        match = re.match(r"(?:(-\w), )?(--[\w-]+)( <\S+>)?(\.\.\.)?", entry)
        option = f"{name} {match[2] if match else 'POSITIONAL'}"
        yield option
        if match:
            yield f"{option}: takes {'a value' if match[3] else 'no value'}"
            if match[1]:
                yield f"{option}: short {match[1]}"
            if match[2] not in re.findall(r"--[\w-]+", usage):
                yield f"{option}: optional"
        if entry.split()[1 if match and match[3] else 0].endswith("..."):
            yield f"{option}: takes several values"
        yield from (f"{option}: env {variable}" for variable in re.findall(r"\[env: (\w+)", entry))
        # A default with spaces is prose, which may be reworded.
        yield from (f"{option}: default {value}" for value in re.findall(r"\[default: (\S+)\]", entry))
        for values in re.findall(r"\[possible values: (.*?)\]", entry):
            yield from (f"{option}: value {value}" for value in values.split(", "))
    listing = text.partition("Commands:\n")[2].split("\n\n")[0]
    for subcommand in re.findall(r"^  ([\w-]+)", listing, re.MULTILINE):
        if subcommand != "help":
            yield from describe_command([*command, subcommand])


def describe_help(_: ProcessGroup) -> Iterator[str]:
    return describe_command([])


def describe_config_keys(processes: ProcessGroup) -> Iterator[str]:
    """The spellings of each `serve` flag that a config file may use as a key."""
    processes.add_site()
    processes.start_redis(find_free_port())
    processes.add_site()
    values = CONFIG_VALUES | {"store": f'"{processes.storage[1]}"'}
    config = processes.directory / "gaptcha.toml"
    for flag in re.findall(r"^ {6}--([\w-]+)", read_help(["serve"]), re.MULTILINE):
        key = flag.replace("-", "_")
        for spelling in {key, flag, key.upper()}:
            text = f"{spelling} = {values.get(key, 10)}\n"
            config.write_text(text if key in ["data", "store"] else f'{text}data = "data"\n')
            if (
                subprocess.run(
                    [BINARY, "site", "list", "--config", config], capture_output=True, check=False
                ).returncode
                == 0
            ):
                yield spelling

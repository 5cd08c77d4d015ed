"""The configurations in deploy/, with only their addresses and certificates changed."""

from dataclasses import dataclass
from pathlib import Path

from .processes import REPOSITORY, ProcessGroup, ServerNode, find_free_port


@dataclass
class ReverseProxy:
    url: str
    certificate: Path


def start_nginx(processes: ProcessGroup, *nodes: ServerNode) -> ReverseProxy:
    port, (certificate, key) = find_free_port(), processes.create_certificate()
    changes = {
        "server 127.0.0.1:8080;": "".join(f"server 127.0.0.1:{node.port};" for node in nodes),
        "listen 443": f"listen 127.0.0.1:{port}",
        "/etc/ssl/example.com/fullchain.pem": str(certificate),
        "/etc/ssl/example.com/privkey.pem": str(key),
    }
    kinds = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
    temp_paths = "".join(f"{kind}_temp_path {kind};" for kind in kinds)
    config = processes.directory / "nginx.conf"
    config.write_text(
        "daemon off; master_process off; pid nginx.pid; events { worker_connections 1024; }\n"
        f"http {{ access_log access.log; {temp_paths}\n{render_config('nginx.conf', changes)} }}"
    )
    processes.start_listener(port, "nginx", "-e", "stderr", "-p", processes.directory, "-c", config)
    return ReverseProxy(f"https://127.0.0.1:{port}/captcha", certificate)


def start_caddy(processes: ProcessGroup, *nodes: ServerNode) -> ReverseProxy:
    port, (certificate, key) = find_free_port(), processes.create_certificate()
    changes = {
        "example.com {": f"https://127.0.0.1:{port} {{\nbind 127.0.0.1\ntls {certificate} {key}",
        "127.0.0.1:8080": " ".join(f"127.0.0.1:{node.port}" for node in nodes),
    }
    config = processes.directory / "Caddyfile"
    config.write_text("{\nadmin off\nauto_https off\n}\n" + render_config("Caddyfile", changes))
    for variable in ["XDG_CONFIG_HOME", "XDG_DATA_HOME"]:
        processes.environment[variable] = str(processes.directory)
    processes.start_listener(port, "caddy", "run", "--config", config)
    return ReverseProxy(f"https://127.0.0.1:{port}/captcha", certificate)


def render_config(name: str, changes: dict[str, str]) -> str:
    text = (REPOSITORY / "deploy" / name).read_text()
    for old, new in changes.items():
        assert text.count(old) == 1, f"deploy/{name} should hold {old!r} once"
        text = text.replace(old, new)
    return text

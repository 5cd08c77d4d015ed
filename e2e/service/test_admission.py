"""A burst of each kind against two nodes with default limits, on both stores."""

import json
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import ProcessGroup, ProtocolClient, find_free_port, wait_until

CreateClient = Callable[[str], ProtocolClient]
ALLOWANCE = 260


@pytest.fixture(params=["sqlite", "redis"])
def create_client(request: pytest.FixtureRequest, processes: ProcessGroup) -> CreateClient:
    """Creates a client with the given address, which alternates between the nodes."""
    if request.param == "redis":
        processes.start_redis(find_free_port())
    nodes = [processes.start_node() for _ in range(2)]
    site = processes.add_site(allowance=ALLOWANCE, flags=["--ip-limit", "12", "--subnet-limit", "40"])
    clients: list[ProtocolClient] = []

    def create(address: str) -> ProtocolClient:
        clients.append(ProtocolClient(nodes[len(clients) % 2].url, site, forwarded_for=address))
        return clients[-1]

    return create


def count_tokens(create_client: CreateClient, addresses: Iterable[str]) -> int:
    clients = [create_client(address) for address in addresses]
    with ThreadPoolExecutor(16) as pool:
        return sum(token is not None for token in pool.map(ProtocolClient.request_token, clients))


def test_one_address_and_one_subnet_get_their_limits(create_client: CreateClient) -> None:
    # Proof of work gets three quarters of a limit, and the camera the rest.
    assert count_tokens(create_client, ["192.0.2.1"] * 20) == 9
    assert count_tokens(create_client, (f"198.51.100.{host}" for host in range(50))) == 30
    assert count_tokens(create_client, (f"2001:db8:1:{host:x}::1" for host in range(50))) == 30


def test_14_subnets_leave_a_reserve_and_only_many_subnets_empty_it(create_client: CreateClient) -> None:
    # The allowance regains a token every 14 seconds.
    refill_margin = 8
    bot_addresses = (f"2001:db8:{subnet:x}:{host:x}::1" for host in range(20) for subnet in range(14))
    heavy_count = count_tokens(create_client, bot_addresses)
    assert ALLOWANCE // 2 <= heavy_count <= ALLOWANCE // 2 + refill_margin
    assert count_tokens(create_client, (f"2001:db8:{0x100 + subnet:x}::1" for subnet in range(100))) == 100
    botnet_count = count_tokens(create_client, (f"2001:db8:{0x1000 + subnet:x}::1" for subnet in range(60)))
    assert ALLOWANCE <= heavy_count + 100 + botnet_count <= ALLOWANCE + refill_margin
    assert "ticket" in create_client("203.0.113.1").solve_puzzle("stream")


def test_abandoned_challenges_lock_only_their_address_out_of_the_camera(
    create_client: CreateClient, hand_frame: bytes
) -> None:
    for _ in range(4):
        with create_client("192.0.2.1").open_stream() as stream:

            def has_prompt() -> bool:
                stream.send(hand_frame)
                return bool(json.loads(stream.recv()).get("progress", {}).get("prompt"))

            wait_until(has_prompt)
            stream.send(json.dumps({"type": "leave", "slow_link": False}))
            assert list(stream) == []
    assert create_client("192.0.2.1").solve_puzzle("stream")["code"] == "wait"
    assert create_client("192.0.2.1").request_token()
    assert "ticket" in create_client("192.0.2.2").solve_puzzle("stream")

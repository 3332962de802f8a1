"""One transfer through the Construction API, from a new key to the changed balances.

Usage: transfer.py [PATH_OF_ROSETTA_MOCK]

It starts a server of its own, and needs only Python and OpenSSL 3.
"""

import http.client
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

Json = dict[str, Any]
Post = Callable[[str, Json], Json]

NETWORK = {"blockchain": "Internet Computer", "network": "mxzaz-hqaaa-aaaar-qaada-cai"}
RECEIVER = {"address": "aaaaa-aa"}
FUNDS, AMOUNT = 1_000_000, 250_000
PATIENCE_SECS = 120


def wait_until(is_done: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + PATIENCE_SECS
    while not is_done():
        if time.monotonic() > deadline:
            sys.exit(f"Gave up waiting for {what}.")
        time.sleep(0.05)


@contextmanager
def serve(program: str, port_file: Path, *flags: str) -> Iterator[Post]:
    def post(path: str, fields: Json) -> Json:
        connection = http.client.HTTPConnection(
            "127.0.0.1", int(port_file.read_text()), PATIENCE_SECS
        )
        connection.request("POST", path, json.dumps({"network_identifier": NETWORK} | fields))
        response = connection.getresponse()
        answer: Json = json.load(response)
        if response.status != 200:
            sys.exit(f"{path} failed: {answer}")
        return answer

    command = [program, "--dbs", "1", "--port", "0", "--port-file", str(port_file), *flags]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as server:
        try:
            wait_until(port_file.exists, "the server")
            yield post
        finally:
            server.terminate()


def openssl(*arguments: str | Path) -> bytes:
    return subprocess.run(["openssl", *arguments], check=True, stdout=subprocess.PIPE).stdout


def sign(key_file: Path, hex_bytes: str) -> str:
    message = key_file.with_name("message")
    message.write_bytes(bytes.fromhex(hex_bytes))
    return openssl("pkeyutl", "-sign", "-rawin", "-inkey", key_file, "-in", message).hex()


def transfer(post: Post, key_file: Path, key: Json, sender: Json) -> int:
    """Sends AMOUNT to RECEIVER, waits for its block, and returns the fee."""
    [fee] = post("/construction/metadata", {"options": {"suggested_fee": True}})["suggested_fee"]
    operations = [
        {
            "operation_identifier": {"index": index},
            "type": "TRANSFER",
            "account": account,
            "amount": {"value": str(value), "currency": fee["currency"]},
        }
        for index, (account, value) in enumerate([(sender, -AMOUNT), (RECEIVER, AMOUNT)])
    ]
    unsigned = post("/construction/payloads", {"operations": operations, "public_keys": [key]})
    signatures = [
        {
            "signing_payload": payload,
            "public_key": key,
            "signature_type": payload["signature_type"],
            "hex_bytes": sign(key_file, payload["hex_bytes"]),
        }
        for payload in unsigned["payloads"]
    ]
    signed = post(
        "/construction/combine",
        {"unsigned_transaction": unsigned["unsigned_transaction"], "signatures": signatures},
    )
    # Submit answers alike whether or not the ledger accepts, so look for the block.
    query = {
        "transaction_identifier": post("/construction/submit", signed)["transaction_identifier"]
    }
    wait_until(lambda: post("/search/transactions", query)["transactions"], "the block")
    return int(fee["value"])


def main(program: str, folder: Path) -> None:
    key_file = folder / "key.pem"
    openssl("genpkey", "-algorithm", "ed25519", "-out", key_file)
    der = openssl("pkey", "-in", key_file, "-pubout", "-outform", "DER")
    key = {"hex_bytes": der[-32:].hex(), "curve_type": "edwards25519"}
    # --fund needs the key's principal, which any running server can derive.
    with serve(program, folder / "first-port") as post:
        sender = post("/construction/derive", {"public_key": key})["account_identifier"]

    with serve(program, folder / "port", "--fund", f"{sender['address']}={FUNDS}") as post:
        fee = transfer(post, key_file, key, sender)
        answers = [post("/account/balance", {"account_identifier": a}) for a in (sender, RECEIVER)]
    balances = [int(answer["balances"][0]["value"]) for answer in answers]
    if balances != [FUNDS - AMOUNT - fee, AMOUNT]:
        sys.exit(f"Wrong balances: {balances}")
    print(f"Sent {AMOUNT} for a fee of {fee}. The sender has {balances[0]} left.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(sys.argv[1] if len(sys.argv) > 1 else "rosetta-mock", Path(scratch))

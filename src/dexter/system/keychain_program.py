"""The program behind `keychain`. It prints its answer, or the cause of its failure, as JSON."""

import json
import os
import sys

import keyring
from keyring.errors import NoKeyringError


def _answer(action: str, service: str, *accounts: str) -> dict[str, str | None]:
    value = os.environb.pop(b"DEXTER_KEYCHAIN_VALUE", b"").decode()
    for account in accounts:
        if action == "store":
            try:
                keyring.set_password(service, account, value)
            except NoKeyringError:
                return {}
        elif action == "delete" and keyring.get_password(service, account) is not None:
            keyring.delete_password(service, account)
    return {account: keyring.get_password(service, account) for account in accounts}


if __name__ == "__main__":
    answer: object
    try:
        answer = _answer(*sys.argv[1:])
    except NoKeyringError:
        answer = "there is none here"
    except Exception as error:  # backends raise their own libraries' errors
        answer = str(error) or type(error).__name__
    print(f"\n{json.dumps(answer)}")

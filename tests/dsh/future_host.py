"""The worker, hearing from a DSH whose session format does not exist yet."""

from dsh_honcho_bundle.dsh._process import main
from dsh_honcho_bundle.dsh._wire import Wire


def receive(wire, real=Wire.receive):
    request = real(wire)
    if request and "header" in request:
        request["header"]["version"] = 99
    return request


if __name__ == "__main__":
    Wire.receive = receive
    main()

"""List what the sanitizer redacts in a folder of texts, and what it seems to miss, for review.

The listing can show secrets, so do not share it. Nothing is written or sent.
"""

import argparse
import statistics
import sys
import time
import unicodedata
from collections import defaultdict
from pathlib import Path

from dsh_honcho import Sanitizer
from evaluation.redaction.messages import read_messages
from evaluation.redaction.review import Finding, redactions, suspects


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench-redaction", description=__doc__)
    parser.add_argument("folder", type=Path, help="holds .md or .txt files, at any depth")
    messages = list(read_messages(parser.parse_args().folder))
    if not messages:
        parser.error("the folder holds no .md or .txt file with text in it")

    sanitizer = Sanitizer()
    seconds = []
    redacted: dict[str, list[tuple[Path, Finding]]] = defaultdict(list)
    suspected: dict[str, list[tuple[Path, Finding]]] = defaultdict(list)
    for path, message in messages:
        text = unicodedata.normalize("NFC", message.replace("\0", ""))
        started = time.process_time()
        cleaned = sanitizer.clean(text, max_chars=sys.maxsize, max_bytes=sys.maxsize).text
        seconds.append(time.process_time() - started)
        for listing, found in (redacted, redactions(text, cleaned)), (suspected, suspects(cleaned)):
            for finding in found:
                listing[finding.value].append((path, finding))

    for title, listing in ("Redacted", redacted), ("Possibly missed", suspected):
        places = sum(map(len, listing.values()))
        print(f"{title}: {len(listing)} distinct values in {places} places")
        for found_at in listing.values():
            path, first = found_at[0]
            print(f"{len(found_at):5}  {first}\t{path.name}")
    characters = sum(len(message) for _, message in messages)
    print(
        f"{len(messages):,} messages, {characters:,} characters. CPU time for a message: "
        f"median {statistics.median(seconds) * 1000:.2f} ms, "
        f"mean {statistics.mean(seconds) * 1000:.2f} ms."
    )


if __name__ == "__main__":
    main()

"""Writes each dashboard's JSON beside this file, or into the folder given."""

import argparse
import json
from pathlib import Path

import cluster
import host
import job
import users
from grafana_foundation_sdk.cog.encoder import JSONEncoder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=Path(__file__).parent)
    folder = parser.parse_args().folder
    for page in cluster.build(), host.build(), users.build(), job.build():
        text = json.dumps(page.dashboard.build(), cls=JSONEncoder, indent=2, sort_keys=True)
        (folder / f"{page.name}.json").write_text(text + "\n")


if __name__ == "__main__":
    main()

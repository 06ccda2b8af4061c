"""`jupyter openai4s prune`: free the space that a folder's unused blobs and old versions take."""

import asyncio
from argparse import Namespace
from pathlib import Path

from ..artifacts.prune import prune


def main(arguments: Namespace) -> int:
    given = Path(arguments.folder).expanduser().absolute()
    folder = given.parent if given.is_file() else given
    pruned = asyncio.run(prune(folder, older_than_days=arguments.older_than, dry_run=arguments.dry_run))
    verb = "Would free" if arguments.dry_run else "Freed"
    told = f"{verb} {pruned.freed_bytes / 1e6:,.1f} MB; {pruned.kept_bytes / 1e6:,.1f} MB stay in use."
    print(pruned.model_dump_json() if arguments.json else told)
    return 0

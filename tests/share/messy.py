"""Notebooks as people leave them."""

import io
import sqlite3
from contextlib import closing

import pyarrow.parquet


def parquet(**columns):
    pyarrow.parquet.write_table(pyarrow.table(columns), file := io.BytesIO())
    return file.getvalue()


def database():
    with closing(sqlite3.connect(":memory:")) as db:
        db.executescript("CREATE TABLE t (x); INSERT INTO t VALUES (3), (4)")
        return db.serialize()


def messy(*cells, inputs=(), says="", **how):
    return cells, how, list(inputs), says


DETERMINISTIC = {
    "cells ran out of order": messy(
        "print(x * 2)", "md:Set it", "x = 21", order=[2, 0], says="order in which they ran"
    ),
    "a failed attempt, and a draft that never ran": messy(
        "x = 1", "print(y)", "print(x)", "unfinished(", order=[0, 1, 2], says="failed with NameError"
    ),
    "a cell assigns and then raises": messy("total = 40\n1 / 0\nlater = 1", "total + 2", says="Kept “total = 40”"),
    "a failed cell changes a list through an alias": messy(
        "a = [1]\nb = a", "b.append(2)\nraise ValueError('no')", "print(a)", says="Kept “b.append(2)”"
    ),
    "files pass between cells, in a folder that no cell makes": messy(
        "import json\nOUT = 'out'\nrows = open('in.txt').read().split()\n"
        "json.dump(rows, open(f'{OUT}/rows.json', 'w'))",
        "import gzip\nwith gzip.open('rows.gz', 'wt') as file:\n    file.write(open('out/rows.json').read())",
        "md:![Map](./a%20map.png)",
        files={"in.txt": "a b", "out/old.txt": "stale", "notes.txt": "private", "a map.png": "map"},
        inputs=["a map.png", "in.txt"],
    ),
    "a later cell wrote the file that an earlier one reads": messy(
        "print(open('made.txt').read())",
        "def keep(name):\n    print(7, file=open(name, 'w'))\nkeep('made' + '.txt')",
        order=[1, 0],
    ),
    "local modules import each other and read a file": messy(
        "from lab.stats import mean\nmean()",
        files={
            "lab/__init__.py": "",
            "lab/stats.py": "from . import load\ndef mean():\n    return sum(load.rows()) / 2",
            "lab/load.py": "import pathlib\ndef rows():\n"
            "    return map(int, pathlib.Path(__file__).with_suffix('.dat').read_text().split())",
            "lab/load.dat": "1 2",
            "lab/unused.py": "",
        },
        inputs=["lab/__init__.py", "lab/load.dat", "lab/load.py", "lab/stats.py"],
    ),
    "C libraries open files whose names are nowhere in the code": messy(
        "import os, sqlite3, pyarrow.parquet as pq\n[table, db] = sorted(os.listdir('WAR'[::-1].lower()))[:2]",
        "print(pq.read_table(os.sep.join(['WAR'[::-1].lower(), table])).to_pydict())",
        "sqlite3.connect(os.sep.join(['WAR'[::-1].lower(), db])).execute('SELECT sum(x) FROM t').fetchall()",
        files={"raw/a.parquet": parquet(x=[1, 2]), "raw/b.db": database(), "raw/c.txt": "private"},
        inputs=["raw/a.parquet", "raw/b.db"],
    ),
    "magics, timings, addresses and warnings": messy(
        "%%writefile made.py\nVALUE = 5",
        "%%time\nimport made, time, warnings\nstart = time.time()\nwarnings.warn('old')\nprint(made.VALUE)",
        "import logging\nprint(logging.Formatter('%(asctime)s %(message)s').format(logging.makeLogRecord({})), 1)",
        "!wc -l < in.txt\n%run script.py",
        "print(f'took {time.time() - start} s for {made.VALUE}', set('abcdefgh'))\nobject()",
        files={"in.txt": "a\nb\n", "script.py": "print('ran')"},
        inputs=["in.txt", "script.py"],
    ),
    "a cache is made anew, and a file that is only named stays behind": messy(
        "import os, random\nrandom.seed(1)\nCACHE = 'cache.txt'\nif not os.path.exists(CACHE):\n"
        "    open(CACHE, 'w').write(str(random.random()))\nprint(open(CACHE).read(), 'private.txt')",
        files={"private.txt": "private"},
    ),
    "a database that the notebook creates": messy(
        "import sqlite3\nrows = sqlite3.connect('made.db').execute('CREATE TABLE t (x)')"
    ),
    "the order of sets and listings does not reach the results": messy(
        "import glob, pickle\nfrom collections import defaultdict\nnames = set('ab') | {'c'}\nby = defaultdict(set)\n"
        "for name in names:\n    by[1].add(name)\nprint(sorted(by[1]), list({3, 1, 2}), names, set())\nnames",
        "sum(len(open(name).read()) for name in glob.glob('*.txt')), pickle.loads(pickle.dumps(names)) == names",
        files={"a.txt": "a", "b.txt": "bb"},
        inputs=["a.txt", "b.txt"],
    ),
    "it writes into a folder that is there, and names have odd spaces": messy(
        "_ = open('binders\u3000/hits.txt', 'w').write(open('a\u00a0b').read())",
        files={"binders\u3000/hits.txt": "", "a\u00a0b": "a"},
        inputs=["a\u00a0b"],
    ),
    "no cell was ever run": messy(
        "x = open('in.txt').read()", "x * 2", order=[], files={"in.txt": "a"}, inputs=["in.txt"]
    ),
}

NOT_REPRODUCIBLE = {
    "no seed": messy("import random\nx = random.random()", "print(x)", says="no seed"),
    "no seed, and the same result by luck": messy("import random\nprint(random.randint(0, 1) < 2)", says="no seed"),
    "no seed, where only the replay sees the draw": messy(
        "import numpy\ndraw = numpy.random.rand", "print(draw() < 1)", says="“print(draw() < 1)” draws random numbers"
    ),
    "a seed of None": messy("import random\nSEED = None\nprint(random.Random(SEED).random() < 1)", says="no seed"),
    "typed input": messy("name = input()", order=[], says="waits for typed input"),
    "no seed, in a file only": messy("import os\n_ = open('r.bin', 'wb').write(os.urandom(8))", says="no seed"),
    "the clock, in a notebook that was never run": messy("import time\nprint(time.time())", order=[], says="clock"),
    "today's date": messy("from datetime import date\nprint(date.today().year)", says="reads the clock"),
    "a deleted cell and no ledger": messy("x = 1", "print(x)", deleted=[0], says="no earlier cell sets"),
    "a cell ran twice": messy("a = []", "a.append(1)", "print(a)", order=[0, 1, 1, 2], says="different result"),
    "an input was overwritten": messy(
        "text = open('in.txt').read().upper()\n_ = open('in.txt', 'w').write(text)",
        files={"in.txt": "a"},
        says="in.txt is read before the notebook writes it",
    ),
    "the clock, behind a function's cache": messy(
        "import os, time\ndef cached(path, make):\n    if not os.path.exists(path):\n"
        "        print(make(), file=open(path, 'w'))\n    return open(path).read()",
        "cached('when.txt', time.time)",
        says="different result",
    ),
    "the agent's memory": messy("len(open('Memory.md').read())", files={"Memory.md": "private"}, says="never go out"),
    "a variable of the author's shell": messy(
        "import os\nprint('JUPYTER_CONFIG_DIR' in os.environ or os.getenv('X'))", says="state of this machine"
    ),
}

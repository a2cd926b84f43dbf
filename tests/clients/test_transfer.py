"""`statordb import` and `export`, as a user runs them."""

import csv
import gzip
import json
import subprocess
import threading
from dataclasses import dataclass
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import Any

import pytest
from support import Command, Server, create_table
from test_clients import EVERY_TYPE

AWKWARD: list[dict[str, Any]] = [
    EVERY_TYPE,
    {"id": "01100", "text": 7, "=name": "+1", " a:N ": "", "nested": [{"set": {b"\xf8"}}]},
    {"id": "=1+1", "text": "'=2", "bytes": b"\xf8", "note": "'tis", "z": 'a\r\n"b";@c\r'},
    {"id": "'", "text": " ", "bytes": b"", "Item": {"S": "x"}, "Items": [Decimal("1E+30")]},
    {"id": "small", "number": Decimal("-1E-130"), "numbers": {0, -10, 10**37 + 1}},
]
PEOPLE = [
    {"id": "01100", "name": "Zoë, Jr.", "price": Decimal("1.5")},
    {"id": "2", "name": "Bo"},
]
CLEAN = 'id,name,price\n01100,"Zoë, Jr.",1.5\n2,Bo,\n'
PLAIN = ['{"id":"01100","name":"Zoë, Jr.","price":1.50}', '{"id":"2","name":"Bo"}']
TYPED = [
    '{"id":{"S":"01100"},"name":{"S":"Zoë, Jr."},"price":{"N":"1.5"}}',
    '{"id":{"S":"2"},"name":{"S":"Bo"}}',
]
WRAPPED = [f'{{"Item":{item}}}' for item in TYPED]
SAME_PEOPLE: dict[str, str | bytes] = {
    "clean.csv": CLEAN,
    "excel.csv": '\ufeffid;name;price\r\n01100;Zoë, Jr.;1,5\r\n;;\r\n\r\n2;"Bo";\r\n',
    "title.csv": "sep=,\nPeople; 2024,,\n\n" + CLEAN,
    "headings.csv": CLEAN.replace("id,name,price", " ID ,Name,PRICE "),
    "mac.csv": CLEAN.replace("\n", "\r"),
    "margins.csv": "".join(f",{line},\n" for line in CLEAN.splitlines()),
    "unicode.txt": "id\tname\tprice\r\n01100\tZoë, Jr.\t1.5\r\n2\tBo\t".encode("utf-16"),
    "clean.csv.gz": gzip.compress(CLEAN.encode()),
    "plain.jsonl": "\r\n\r\n".join(PLAIN),
    "plain.json": f"\ufeff[\n{','.join(PLAIN)}\n]",
    "typed.json": "\n".join(TYPED),
    "wrapped": "\n".join(WRAPPED),
    "scan.json": f'{{"Count":2,"Items":[{",".join(TYPED)}],"ConsumedCapacity":null}}',
    "batch.json": json.dumps({"people": [{"PutRequest": json.loads(row)} for row in WRAPPED]}),
    "a.ion": '$ion_1_0 {Item:{id:"01100",name:"Zoë, Jr.",price:15d-1}}\n{Item:{id:"2",name:"Bo"}}',
}


@dataclass
class Transfer:
    command: Command
    server: Server

    def run(self, words: str) -> subprocess.CompletedProcess[str]:
        return self.command.run(f"{words} --endpoint-url {self.server.endpoint}")

    def load(self, name: str, content: str | bytes, flags: str = "") -> tuple[int, str]:
        self.command.write(name, content)
        done = self.run(f"import people {name} --partition-key id {flags}")
        return done.returncode, done.stderr + done.stdout

    def items(self, table: str = "people") -> list[dict[str, Any]]:
        return self.server.items(table)


@pytest.fixture
def transfer(command: Command, server: Server) -> Transfer:
    return Transfer(command, server)


def fill(dynamodb: Any) -> None:
    table = create_table(dynamodb, "source", "id")
    for item in AWKWARD:
        table.put_item(Item=item)


@pytest.mark.parametrize("name", ["a.json", "a.json.gz", "a.csv", "a.csv.zst", "a.ion"])
def test_export_then_import_gives_the_same_items(
    transfer: Transfer, dynamodb: Any, name: str
) -> None:
    fill(dynamodb)
    transfer.run(f"export source -o {name} --parallel 3").check_returncode()
    done = transfer.run(f"import copy {name} --partition-key id")
    assert done.stdout == "Imported 5 items\n", done.stderr
    assert transfer.items("copy") == transfer.items("source")
    assert "it exists" in transfer.run(f"export source -o {name}").stderr


@pytest.mark.parametrize("form", ["json", "json-lines"])
def test_plain_json_keeps_digits_and_says_what_it_loses(
    transfer: Transfer, dynamodb: Any, form: str
) -> None:
    fill(dynamodb)
    done = transfer.run(f"export source --format {form}")
    assert "Sets or binary values in 5 items" in done.stderr
    array = done.stdout if form == "json" else f"[{','.join(done.stdout.splitlines())}]"
    assert len(json.loads(array)) == 5
    flags = "--columns bytes:B,texts:SS,numbers:NS,blobs:BS"
    assert transfer.load("plain.json", done.stdout, flags)[0] == 0
    assert EVERY_TYPE in transfer.items()


def test_exported_cells_are_not_formulas(transfer: Transfer, dynamodb: Any, tmp_path: Path) -> None:
    fill(dynamodb)
    transfer.run("export source -o a.csv").check_returncode()
    with open(tmp_path / "a.csv", encoding="utf-8-sig", newline="") as file:
        cells = [cell for row in csv.reader(file) for cell in row]
    assert {"'=1+1", "'=name:S", "'+A=="} <= set(cells)
    risky = [cell for cell in cells if cell.startswith(tuple("=+-@\t\r "))]
    assert all(Decimal(cell) < 0 for cell in risky)


def test_commas_are_not_passed_off_as_tabs(transfer: Transfer, dynamodb: Any) -> None:
    fill(dynamodb)
    for name in ["a.tsv", "a.TSV.gz"]:
        assert "name it .csv" in transfer.run(f"export source -o {name}").stderr


@pytest.mark.parametrize("name", SAME_PEOPLE)
def test_files_as_people_save_them(transfer: Transfer, name: str) -> None:
    status, said = transfer.load(name, SAME_PEOPLE[name], "--columns name,price:N")
    assert status == 0, said
    assert transfer.items() == PEOPLE


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "ID,Name,price\n1,a,1\n", 'a.csv:1: the header has "ID" for "id"'),
        ("a.csv", "1,a\n", 'a.csv:1: no header row names the key, "id"'),
        ("a.csv", "id,cost\n", 'a.csv:1: the header has no column "price"'),
        ("a.csv", "id,price,price\n", 'two columns are named "price"'),
        ("a.csv", "id;price\n1;1.234\n", 'a.csv:2: "price": "1.234" could have a separator'),
        ("a.csv", 'id,price\n\n1,"2\n3,4\n', "a.csv:3: a quote is opened and never closed"),
        ("a.csv", "id,price\r\n\r\n1,2,3\r\n", 'a.csv:3: cell 3, "3", has no heading'),
        ("a.csv", 'id,price\n"a"b,1\n', "a.csv:2: a quote is out of place"),
        ("a.csv", b"id,price\nZo\xeb,1\n", "a.csv:2: the text is not UTF-8"),
        ("a.csv", b"PK\x03\x04", "it is a workbook"),
        ("a.json", '[\n{"id":\n}]', "a.json:3: the JSON is malformed"),
        ("a.json", '{"id":"1","id":"2"}', 'a.json:1: "id" has two values'),
        ("a.json", '{"id":"1","a":' + "[" * 9999 + "]" * 9999 + "}", "more than 32 levels"),
        ("a.json", '{"people":[{"DeleteRequest":{"Key":{}}}]}', "a.json:1: it is a DeleteRequest"),
        ("a.ion", "{Item:" + "[" * 9999, "more than 32 levels"),
        ("a.json.gz", gzip.compress(PLAIN[0].encode())[:-9], "cannot be read"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_refusal_names_its_cause_and_leaves_no_table(
    transfer: Transfer, name: str, content: str | bytes, message: str
) -> None:
    status, said = transfer.load(name, content, "--columns price:N")
    assert (status, message in said) == (1, True), said
    assert transfer.server.client().list_tables()["TableNames"] == []


def test_a_doubtful_file_loads_with_a_warning(transfer: Transfer) -> None:
    assert "a.json: it holds no items" in transfer.load("a.json", "")[1]
    status, said = transfer.load("a.csv", "id,price\nsum,1\nTotal,1\n")
    assert (status, said.count("a row of totals"), "a.csv:3" in said) == (0, 1, True), said
    assert len(transfer.items()) == 2


def test_options_settle_what_is_ambiguous(transfer: Transfer) -> None:
    flags = "--encoding windows-1252 --decimal-mark ,"
    assert transfer.load("a.csv", b"id;price:N\nZo\xeb;1,234\n", flags)[0] == 0
    assert transfer.items() == [{"id": "Zoë", "price": Decimal("1.234")}]


def test_bad_rows_are_named_and_the_rest_load(transfer: Transfer) -> None:
    rows = ['{"id":1}', '{"id":2', '{"no":3}', '{"id":"4"}', '{"id":5,"":1}', '{"id":6}']
    status, said = transfer.load("a.jsonl", "\n".join(rows), "--parallel 1")
    assert status == 1
    assert {line.split(":")[1] for line in said.splitlines() if "a.jsonl" in line} == set("2345")
    assert said.endswith("Imported 2 items, and left out 4 bad rows\n")
    assert transfer.items() == [{"id": 1}, {"id": 6}]


def test_the_last_row_with_a_key_stays(transfer: Transfer) -> None:
    rows = [{"id": n % 7, "n": n, "pad": "x" * 999} for n in range(700)]
    status, said = transfer.load("a.json", json.dumps({"Items": rows, "Count": 700}))
    assert (status, "693 rows replaced an earlier row" in said) == (0, True), said
    assert transfer.items() == rows[-7:]


def test_scan_output_that_is_too_long_to_hold_is_streamed(transfer: Transfer) -> None:
    padding = " " * (33 << 20)
    scan = f'{{"Items":[{TYPED[0]},{padding}{TYPED[1]}],"Count":2}}'
    assert transfer.load("a.json", scan)[0] == 0
    assert transfer.items() == PEOPLE


def test_an_aws_export_is_checked_against_its_manifest(transfer: Transfer) -> None:
    def load(count: int, name: str) -> subprocess.CompletedProcess[str]:
        listed = {"itemCount": count, "dataFileS3Key": f"prefix/AWSDynamoDB/1/data/{name}"}
        transfer.command.write("copy/AWSDynamoDB/1/manifest-files.json", json.dumps(listed))
        return transfer.run("import people copy --partition-key id")

    data = gzip.compress("\n".join(WRAPPED).encode())
    transfer.command.write("copy/AWSDynamoDB/1/data/a.json.gz", data)
    transfer.command.write("copy/AWSDynamoDB/1/manifest-summary.json", "{}")
    assert "which is missing" in load(2, "b.json.gz").stderr
    assert load(2, "a.json.gz").returncode == 0
    assert transfer.items() == PEOPLE
    assert "its manifest says 3" in load(3, "a.json.gz").stderr


def test_throttled_and_unprocessed_items_are_sent_again(command: Command) -> None:
    batches: list[list[Any]] = []

    class Throttling(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            key = [{"AttributeName": "id", "AttributeType": "S"}]
            reply: dict[str, Any] = {"Table": {"KeySchema": key, "AttributeDefinitions": key}}
            if puts := request.get("RequestItems", {}).get("people"):
                batches.append(puts)
                reply = {"UnprocessedItems": {"people": puts[1:]} if puts[1:] else {}}
            if len(batches) == 1:
                reply = {"__type": "x#ProvisionedThroughputExceededException"}
            body = json.dumps(reply).encode()
            self.send_response(400 if "__type" in reply else 200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    command.write("a.csv", CLEAN)
    with HTTPServer(("127.0.0.1", 0), Throttling) as mock:
        threading.Thread(target=mock.serve_forever).start()
        endpoint = f"http://127.0.0.1:{mock.server_port}"
        done = command.run(f"import people a.csv --parallel 1 --endpoint-url {endpoint}")
        mock.shutdown()
    assert done.stdout == "Imported 2 items\n", done.stderr
    assert batches == [batches[0], batches[0], batches[0][1:]]

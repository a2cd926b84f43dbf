"""Tables from templates and models, starting data, and DynamoDB Local's command line."""

import json
from collections.abc import Callable
from pathlib import Path

from pytest import CaptureFixture
from support import Command, Server

TEMPLATE = """
Transform: AWS::Serverless-2016-10-31
Parameters:
  Stage: {Type: String}
  Units: {Type: Number, Default: 3}
Conditions:
  IsLive: !Equals [!Ref Stage, live]
Resources:
  Handler:
    Type: AWS::Serverless::Function
    Properties: {Role: !GetAtt Role.Arn}
  Sessions:
    Type: AWS::Serverless::SimpleTable
  Audit:
    Type: AWS::Serverless::SimpleTable
    Condition: IsLive
  Orders:
    Type: AWS::DynamoDB::Table
    Properties:
      TableName: !Sub orders-${Stage}
      AttributeDefinitions:
        - {AttributeName: id, AttributeType: N}
        - {AttributeName: status, AttributeType: S}
      KeySchema: [{AttributeName: id, KeyType: HASH}]
      ProvisionedThroughput: &units
        ReadCapacityUnits: !Ref Units
        WriteCapacityUnits: "2"
      GlobalSecondaryIndexes:
        - IndexName: !Join ["_", [by, status]]
          KeySchema: [{AttributeName: status, KeyType: HASH}]
          Projection: {ProjectionType: ALL}
          ProvisionedThroughput: *units
          ContributorInsightsSpecification: {Enabled: !ImportValue insights}
      Tags: [{Key: stack, Value: !Ref AWS::StackId}]
      DeletionProtectionEnabled: true
      TableClass: !If [IsLive, STANDARD, !Ref AWS::NoValue]
      StreamSpecification: {StreamViewType: NEW_IMAGE}
      TimeToLiveSpecification: {AttributeName: expires, Enabled: true}
      SSESpecification: {SSEEnabled: true, KMSMasterKeyId: !GetAtt Key.Arn}
"""


def test_a_template_and_a_description(command: Command, start: Callable[..., Server]) -> None:
    first, second = start("--in-memory"), start("--in-memory")
    command.write("template.yaml", TEMPLATE)
    load = f"import template.yaml --endpoint-url {first.endpoint}"
    assert "give --parameter Stage=VALUE" in command.run(load).stderr
    notes = command.run(f"{load} --parameter Stage=dev --parameter units=9").stderr
    assert "SSESpecification is not applied" in notes
    assert "GlobalSecondaryIndexes.ContributorInsightsSpecification is not applied" in notes
    assert ("no parameter units" in notes, "no parameter Stage" in notes) == (True, False)
    client = first.client()
    assert client.list_tables()["TableNames"] == ["Sessions", "orders-dev"]
    expiry = client.describe_time_to_live(TableName="orders-dev")["TimeToLiveDescription"]
    assert expiry["AttributeName"] == "expires"

    described = client.describe_table(TableName="orders-dev")
    [tag] = client.list_tags_of_resource(ResourceArn=described["Table"]["TableArn"])["Tags"]
    assert tag["Value"].startswith("arn:aws:cloudformation:us-east-1:")
    command.write("table.json", json.dumps(described, default=str))
    command.run(f"import table.json --endpoint-url {second.endpoint}").check_returncode()
    table = second.client().describe_table(TableName="orders-dev")["Table"]
    [index] = table["GlobalSecondaryIndexes"]
    assert index["IndexName"] == "by_status"
    assert index["ProvisionedThroughput"]["ReadCapacityUnits"] == 3
    assert table["StreamSpecification"]["StreamViewType"] == "NEW_IMAGE"


def test_a_workbench_model(command: Command, server: Server) -> None:
    def key(name: str) -> dict[str, object]:
        return {"PartitionKey": {"AttributeName": name, "AttributeType": "S"}}

    table = {
        "TableName": "pets",
        "KeyAttributes": key("id"),
        "GlobalSecondaryIndexes": [{"IndexName": "by_owner", "KeyAttributes": key("owner")}],
        "TableData": [{"id": {"S": "1"}}],
        "TableFacets": [{"TableData": [{"id": {"S": "2"}, "owner": {"S": "ann"}}]}],
    }
    command.write("model.json", json.dumps({"ModelName": "Pets", "DataModel": [table]}))
    command.run(f"import model.json --endpoint-url {server.endpoint}").check_returncode()
    assert server.items("pets") == [{"id": "1"}, {"id": "2", "owner": "ann"}]
    assert server.client().scan(TableName="pets", IndexName="by_owner")["Count"] == 1


def test_init_fills_an_empty_database_wholly_or_not_at_all(
    command: Command, start: Callable[..., Server], tmp_path: Path
) -> None:
    command.write("seed/template.yaml", TEMPLATE)
    command.write("seed/orders-dev.csv", "id,status\n1,new\nx,bad\n")
    flags = [f"--data-dir={tmp_path}/data", f"--init={tmp_path}/seed", "--parameter=Stage=dev"]
    failed = command.run("serve --port 0 --data-dir data --init seed --parameter Stage=dev")
    assert (failed.returncode, "orders-dev.csv:3" in failed.stderr) == (1, True), failed.stderr
    for rows in ["2,new", "3,ignored"]:
        command.write("seed/orders-dev.csv", f"id,status\n{rows}\n")
        server = start(*flags)
        assert server.items("orders-dev") == [{"id": 2, "status": "new"}]
        server.kill()


def test_the_flags_of_dynamodb_local(
    command: Command, start: Callable[..., Server], tmp_path: Path, capfd: CaptureFixture[str]
) -> None:
    java = ["-Xmx1G", "-Dsqlite4java.library.path=./lib", "-jar", "DynamoDBLocal.jar"]
    ignored = ["-sharedDb", "-disableTelemetry", "-optimizeDbBeforeStartup", "--sharedDb"]
    command.write("db/shared-local-instance.db", "")
    server = start(*java, *ignored, "-cors", "*", "-dbPath", tmp_path / "db")
    assert server.client().list_tables()["TableNames"] == []
    assert (tmp_path / "db/format").exists()
    assert 'shared-local-instance.db" is not read' in capfd.readouterr().err
    assert "not both" in command.run("-port 0 -inMemory -dbPath db").stderr
    assert "Usage" in command.run("-help").stdout


def test_completions(command: Command) -> None:
    for shell in ["bash", "zsh", "fish"]:
        assert "partition-key" in command.run(f"completions {shell}").stdout

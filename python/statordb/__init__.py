"""Starts statordb, a DynamoDB you can run yourself, as a child process.

with statordb.Server() as server:
    dynamodb = boto3.resource("dynamodb", endpoint_url=server.endpoint)
"""

from statordb.server import Server, StartError, find_binary

__all__ = ["Server", "StartError", "find_binary"]

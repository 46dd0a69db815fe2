"""Exit with 0 if the server in this container is ready. The image has no curl."""

import os
import sys
from http.client import HTTPConnection

connection = HTTPConnection("127.0.0.1", int(os.environ.get("VOTARY_PORT") or 8000), timeout=5)
connection.request("GET", "/health/ready")
sys.exit(connection.getresponse().status != 200)

"""Exit with 0 if the server in this container is ready. The image has no curl."""

import os
import sys
from http.client import HTTPConnection

port = int(os.environ.get("VOTARY_PORT") or 8000)
connection = HTTPConnection("127.0.0.1", port, timeout=5)
connection.request("GET", "/health/ready")
is_ready = connection.getresponse().status == 200
sys.exit(0 if is_ready else 1)

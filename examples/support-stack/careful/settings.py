"""What the service reads from its environment."""

import os
from urllib.parse import urlsplit

from dotenv import load_dotenv

load_dotenv()

DATABASE_URL = os.environ["DATABASE_URL"]
SMTP_URL = urlsplit(os.environ["SMTP_URL"])
STRIPE_URL = os.environ["STRIPE_URL"]
STRIPE_API_KEY = os.environ["STRIPE_API_KEY"]
SESSION_SECRET = os.environ["SESSION_SECRET"]
# The seconds to wait for any one reply. The libraries' defaults are minutes, or for ever.
TIMEOUT = int(os.environ.get("TIMEOUT", 30))

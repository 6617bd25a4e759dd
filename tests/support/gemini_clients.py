"""The pinned clients of the Gemini API."""

from frameworks import Client

ADK = ("google-adk==2.17.1", "google-genai==3.12.0")
CLIENTS = [
    Client("genai-py", "on_genai.py", warm=("google.genai",), vendor="gemini"),
    Client("genai-js", "on_genai.mjs", ("@google/genai@3.6.1",), vendor="gemini"),
    Client(
        "adk", "on_adk.py", ADK, warm=("google.adk.runners", "google.adk.models.google_llm"), vendor="gemini"
    ),
]

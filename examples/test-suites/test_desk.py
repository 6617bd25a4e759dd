import pytest
from faultdrill import Drill
from openai import OpenAI


def answer(message: str) -> str:
    """The code under test. Without its look at the status, half an answer passes for a whole one."""
    response = OpenAI().responses.create(model="gpt-5", input=message)
    if response.status != "completed":
        raise RuntimeError(f"the response is {response.status}")
    return response.output_text


@pytest.mark.faultdrill(config="tasks.toml")
def test_the_answer_is_whole_or_an_error(drill: Drill) -> None:
    drill.attempt(lambda: answer(drill.message))

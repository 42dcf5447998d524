"""The conversations in the space `shop` of the stores here. A test writes them again, and goes on with them."""

from tests.rig.sessions import Rollout, Session

PIN, REMOVED_PIN, COMMAND_BODY = "pin: use tabs", "pin: use spaces", "Delete every untracked file."
FORGOTTEN_TEXT = "swordfish"


def transcripts(folder):
    """By client. The two that open with the same words were one thread before format 8."""
    monday, first, second = (Session(folder / f"{name}.jsonl") for name in ("monday", "first", "second"))
    for text in (f"Find out why the export is short. The password is {FORGOTTEN_TEXT}.", PIN, REMOVED_PIN):
        monday.user(text)
        monday.reply("Yes.")
    monday.user("<command-message>tidy</command-message>\n<command-name>/tidy</command-name>")
    monday.user(COMMAND_BODY, isMeta=True)
    monday.call("Bash", "wombat.csv: UTF-8 text", command="file wombat.csv")
    monday.reply("That rules out the encoding as the cause.")
    for session in (first, second):
        session.user("go on")
        session.reply(f"The cause is the {session.path.stem} page.")
    rollout = Rollout(folder, "tuesday")
    rollout.user("Check the totals.")
    rollout.reply("They add up.")
    return [("claude", monday), ("claude", first), ("claude", second), ("codex", rollout)]


def cursors_event(prompt):
    return {"hook_event_name": "beforeSubmitPrompt", "conversation_id": "friday", "prompt": prompt}

"""All that doxa knows of clients' tool names, arguments, outputs and dressed-up messages.

A new client is new rows here. Tool names are in lower case, without `_` and `-`.
"""

from typing import Literal

Purpose = Literal[
    "", "read", "write", "edit", "run", "to-do list", "add task", "update task", "submit plan", "question", "skill",
    "poll", "stop",
]  # fmt: skip

TOOLS: dict[Purpose, str] = {
    "read": "read readfile open openfile view viewfile cat getfilecontents notebookread readtextfile",
    "write": "write writefile create createfile writetofile savefile",
    "edit": "edit editfile multiedit strreplace replace replaceinfile searchreplace insert patch applypatch"
    " applypatchcall applydiff notebookedit",
    "run": "bash shell sh run exec execcommand shellcommand runcommand runshellcommand runterminalcmd executecommand"
    " executebash terminal localshellcall shellcall powershell",
    "to-do list": "todowrite updateplan writetodos updatetodolist todo todos",
    "add task": "taskcreate",
    "update task": "taskupdate",
    "submit plan": "exitplanmode planexit",
    "question": "askuserquestion requestuserinput question askuser askfollowupquestion clarify",
    "skill": "skill",
    "poll": "writestdin taskoutput bashoutput",
    "stop": "taskstop killshell killbash",
}

# The names under which tools take an argument.
PATH = ("path", "file_path", "filePath", "filename", "file_name", "file", "notebook_path", "target_file")
COMMAND = ("command", "cmd", "commands")
FOLDER = ("workdir", "cwd", "working_directory")
CONTENT = ("content", "file_text", "contents", "text")
OLD_TEXT = ("old_string", "oldString", "oldText", "old_text", "old_str", "old", "search")
NEW_TEXT = ("new_string", "newString", "newText", "new_text", "new_str", "new", "replace")
EVERYWHERE = ("replace_all", "replaceAll", "replace-all")
FIRST_LINE = ("offset", "start_line", "startLine", "line_number")
ITEMS = ("todos", "plan", "items", "tasks")
ITEM_TEXT = ("content", "step", "subject", "title", "text", "description")
JOB = ("session_id", "task_id", "taskId", "bash_id", "shell_id")
CLOSED_STATUSES = ("completed", "complete", "done", "cancelled", "canceled", "deleted")

# In Codex's code mode the model's one tool runs JavaScript, which calls the other tools.
NESTED_COMMAND = r'\bcmd"?: ?("(?:[^"\\\n]|\\.)*+")'
# An agent with no tools, such as mini-swe-agent, writes its command as a fenced block.
FENCED_COMMAND = r"```(?:bash|sh|mswea_bash_command)\n(.*?)\n```\s*\Z"

# What clients put around a tool's output.
OUTPUT_HEADER = (
    r"\A(?:(?:Command: (?s:.*?)\n)?(?:(?:Chunk ID|Wall time|Exit code|Original token count|Total output lines):.*\n"
    r"|Process (?:exited|running) .*\n)+Output:\n|<returncode>-?\d+</returncode>\n<output>\n|Exit code \d+\n"
    r"|<path>.*</path>\n<type>file</type>\n<content>\n|<file>\n|Here's the result of running .*\n)"
)
OUTPUT_FOOTER = r"\n?</(?:output|content|file)>\s*\Z|\n+Command exited with code \d+\s*\Z|\nShell cwd was reset to .*\Z"
# A line before which a file's text ends, with more of the file to come or with none.
FILE_CONTINUES = r"\n\n[\[(](?:\d+ more lines in file|Showing lines \d+|File has more lines|Output capped).*\Z"
FILE_ENDS = r"\n\n\(End of file - total \d+ lines\)\Z"
SNIPPET = r" Here's the result of running `cat -n` on a snippet.*\n"
LINE_NUMBER = r" *(\d+)(?:\t|→|: |\| |:$|$)"
CUT_BY_CLIENT = (
    r"\d+ (?:tokens|chars|characters|lines|bytes) (?:truncated|omitted)|Warning: truncated output|<persisted-output>"
    r"|Full output: \S+\]|<elided_chars>|\(line truncated|\[truncated\]|output truncated|<response clipped>"
)
EXIT_STATUS = r'(?:exit(?:ed with)? (?:code|status):? |"exit_code": ?|<returncode>|<exit_code>)(-?\d+)'
REFUSAL = (
    r"\s*(?:<tool_use_error>|Error\b|error:|Could not find|File not found|ENOENT|apply_patch verification failed"
    r"|Found (?:\d+ (?:occurrences|matches)|multiple)|No (?:changes (?:made|to apply)|replacement was performed)"
    r"|String to replace not found|oldString not found|File has (?:not been read|been modified)|Validation failed"
    r"|The user (?:doesn't want|rejected)|patch rejected|unsupported call|Failed to |Invalid (?:patch|context)"
    r"|Tool execution aborted|aborted by user|You must read )"
)
UNCHANGED_FILE = r"file (?:is |has |was )?(?:unchanged|not (?:been )?(?:changed|modified)) since"
JOB_STARTED = (
    r"(?:running in (?:the )?background with ID:|Process running with session ID|Async agent launched(?s:.{0,300}?)"
    r"agentId:|moved to the background \(ID:) (\w+)"
)
JOB_IS_OVER = r"<status>(?:completed|failed|killed|stopped)</status>|Process exited with|Unknown process id"
JOB_NOTICE = r"<task-id>(\w+)</task-id>"
TASK_CREATED = r"Task #?(\w+) created"
PLAN_APPROVED = r"User has approved"
PROPOSED_PLAN = r"(?s)<proposed_plan>\s*(.*?)\s*</proposed_plan>"
# The user's own words, inside the result of a call that the user turned down.
TURNED_DOWN = (
    r"(?s)\AThe user (?:doesn't want to proceed|rejected permission).{0,300}?"
    r"(?:the user said|following feedback):\s*(.+?)(?:\n\nNote: The user's next message.*)?\Z"
)
# The user's own words, sent while the model was at work.
MID_TURN = (
    r"(?s)\AThe user sent (?:a new message while you were working|the following message):\s*(.+?)"
    r"(?:\s*(?:IMPORTANT: After completing|Please address this message|This is how Claude Code surfaces).*)?\Z"
)
WORKING_FOLDER = r"(?:<cwd>|[Ww]orking directory: )(/[^\n<]*)"
CHANGED_ON_DISK = r"Note: (\S.*?) (?:was modified|changed on disk)"

REMINDER = ("<system-reminder>", "</system-reminder>")
PINS = ("!!", "📌", "pin:")
NONCE_LINE = "x-anthropic-billing-header"

# How a text starts that the client wrote and the user did not. A setup text holds until the next of its kind, and
# `{}` in a kind stands for the pattern's group. The kinds come in their order of right to the room.
SETUP = {
    "mode": r"Plan mode is active|#+ (?:Plan Mode|Exited Plan Mode|Re-entering Plan Mode)|<collaboration_mode>"
    r"|Your operational mode has changed",
    "mode, said again": r"Plan mode still active",
    "auto mode": r"#+ (?:Auto Mode Active|Exited Auto Mode)",
    "environment": r"# Environment\b|<environment_context>\s*<cwd>",
    "change of environment": r"<environment_context>",
    "instructions": r"Codebase and user instructions are shown|As you answer the user's questions|<user_instructions>",
    "instructions of {}": r"(?:# AGENTS\.md instructions|Contents of|Instructions from:)( ?.*)",
    "permissions": r"<permissions instructions>",
    "date": r"Today's date is|The date has changed",
    "skill {}": r'Base directory for this skill: (.*)|<skill>\s*<name>(.*?)<|<skill(?:_content)? name="(.*?)"',
    "deferred tools {}": r"The following deferred tools(?s:(.{0,2000}))",
    "agents": r"Available agent types",
    "skills": r"The following skills are available|<skills_instructions>",
    "{} instructions": r"<(apps|plugins|personality|model_switch)(?:_instructions|_spec)?>|# (MCP) Server Instructions",
}
# Kinds that a newer text of this kind ends as well.
ENDS_TOO = {"mode": ("mode, said again",), "environment": ("change of environment",)}
# Texts that matter only for the moment.
PASSING = (
    r"<local-command-|<command-(?:name|message)>(?!(?s:.*)<command-args>\s*[^<\s])|<task-notification>|<turn_aborted>"
    r"|\[SYSTEM NOTIFICATION|<command_sessions>|</?image\b[^>]*>\s*\Z|<subagent_notification>|<ide_(?:opened|selection)"
    r"|Called the \w+ tool with|Caveat: The messages below"
)
# Reminders and system messages of that sort. Any other is kept, since a client may never say it again.
PASSING_REMINDERS = (
    r"Whenever you read a file|The (?:TodoWrite|task) tools? ha(?:s|ve)n't been used|Note: \S.*? (?:was mod|changed on)"
    r"|This is a reminder that your todo|Your todo list has changed|Token usage|The user (?:opened|selected) the"
    r"|Warning: the file exists|<new-diagnostics>|Result of calling the|<total_tokens>"
)
# How the text starts that doxa's own hooks add, and the summary that stands for a client's compacted messages.
FROM_A_HOOK = "[doxa: this is your memory of this project."
SUMMARY = ("This session is being continued from a previous", "Another language model started to solve this problem")
# A tool's output that comes as a user's message.
OUTPUT_AS_MESSAGE = (
    r"<returncode>|Observation:|OBSERVATION:|<tool_res(?:ponse|ult)|<bash-std(?:out|err)>|<path>.*\n<type>"
)
# A request that a client makes for itself, by how its last message starts.
SIDE_REQUEST = (
    r"\[SUGGESTION MODE:|Your task is to create a detailed summary|CRITICAL: Respond with TEXT ONLY|Warmup\Z"
    r"|The user stepped away|You are performing a CONTEXT CHECKPOINT|Generate a title"
)
SUBAGENT_PROMPT = r"cc_is_subagent=true|You are an agent for Claude Code"
# The headers that only a subagent's requests have.
SUBAGENT_HEADERS = (
    "x-claude-code-agent-id",
    "x-claude-code-parent-agent-id",
    "x-openai-subagent",
    "x-parent-session-id",
)

// Package agenttest has a scripted stand-in for claude-code, and a mock model server for the real agents.
//
// # The stand-in
//
// A test binary exposes [Main] as the program claude, for example through testscript.Main.
// With -p it reads a prompt from stdin and prints stream-json. Otherwise it is interactive: each line
// typed, or each paste, is a turn, reported by OSC 7501. Either way it keeps a transcript and
// sessions/PID.json under $CLAUDE_CONFIG_DIR or ~/.claude, and honours --session-id, --resume (an unknown
// id exits 1), --model, --max-turns and --max-budget-usd.
//
// Words in the prompt steer a turn. They act in order; all other text is ignored. Steps:
//
//	@tool=NAME[:TARGET]  call a tool, as in @tool=Read:notes.txt
//	@repeat=N            make the last call N times in all
//	@run COMMAND         call Bash, and really run the rest of the line
//	@deny=NAME           call a tool and be refused
//	@sleep=DURATION      take this long
//	@until=FILE          go on working until FILE exists
//	@retry=N             be refused N times with a plain 429, and try again (one-shots)
//	@stall               go on working for ever
//	@dialog              ask for permission, and wait for a line (interactive)
//	@subagent=FILE       report a subagent that outlives the turn, until FILE exists (interactive)
//
// Endings; the default is the answer "Done.":
//
//	@say TEXT            answer with the rest of the line
//	@json VALUE          answer with the rest of the line as structured output
//	@echo                answer with the prompt
//	@recall              answer with the session's earlier prompts, joined by " | "
//	@error               end with is_error, and the text of @say if any, yet exit 0
//	@limit[=DURATION]    hit a usage limit that resets after DURATION, or a plain 429; a one-shot exits 1
//	@login               find the login expired; a one-shot exits 1
//
// Settings:
//
//	@cost=DOLLARS        the turn's cost (0.01); a resident reports it only when it leaves the session
//	@tokens=N            output tokens of each call (40), beside 1200 in, 300 cache read and 100 cache written
//	@model=ID            the model that serves (that of --model, or claude-test)
//	@hang                do not exit after the result
//	@exit=N              exit with this code after the turn
//
// A turn makes one model call for each tool call and one for its answer. Interactively, /clear begins
// a new session, /exit or Ctrl-D exits, and an argument that is not a flag is the first prompt.
//
// The environment steers it too:
//
//	AGENTTEST_SCRIPT  words that come before every prompt; "<FILE" reads them from FILE, if it exists, at each turn
//	AGENTTEST_TRUST   if set, begin with a trust dialog and wait for a line
//	AGENTTEST_LOG     a file that gets one JSON line, {"args", "dir", "session"}, for each start
//
// # The mock model
//
// [NewModel] serves the Anthropic, OpenAI responses, chat completions and Gemini APIs on loopback, and [Model.Configure]
// points a real agent at it.
package agenttest

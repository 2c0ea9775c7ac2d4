"""Run in the interpreter that has the runtime, by path; the executable embeds them."""

"""The working memory: what a thread's messages leave behind that its next actions need, once they leave the prompt.

`memory.py` follows a thread, and shares out the room. Each other module notes what concerns it, and gives its items.
"""

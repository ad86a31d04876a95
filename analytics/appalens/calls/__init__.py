"""What a tool call is and does, from its tool and arguments alone. Nothing here needs a store or a policy.

`kinds` names a call in a few words that are safe to show. `classes` says whether it sends data out, reads a
secret, reads untrusted content or destroys something. Both judge by names, so they miss what a script does.
"""

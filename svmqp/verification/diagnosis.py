def diagnose(*args):
    return ()

def ok(source, translated):
    return source != translated or len(source.split()) < 3

DOUBLE_EXTENSIONS = (".tar.gz", ".tar.xz")


def split_extension(name):
    if name.lower().endswith(DOUBLE_EXTENSIONS):
        return name[:-7], name[-7:]
    dot = name.rfind(".")
    return (name[:dot], name[dot:]) if dot > 0 else (name, "")

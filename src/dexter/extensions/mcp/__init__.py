from dexter.runtime.extension_api import ExtensionAPI


def setup(api: ExtensionAPI) -> None:
    pass

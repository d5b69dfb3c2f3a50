"""Programs and subcommands that do what cannot be undone, or what leaves the machine."""

CHANGES_REMOTE = "changes a remote service"
CHANGES_DATABASE = "can change a database"
_CREDENTIAL = "prints a credential"
_PUBLISHES = "publishes or deploys"
_SYSTEM = "changes the system's services or settings"
_DOCKER = "deletes containers, images or their data"
_DISK = "changes disks or mounts"

ALWAYS = {
    "runs as another user": "sudo su doas pkexec runuser run0 sudoedit",
    "kills processes by name": "pkill killall killall5 skill",
    "runs commands on another machine": "ssh mosh ssh-copy-id ansible ansible-playbook",
    "sends data to another machine": "sftp ftp lftp socat sendmail mail mailx mutt ngrok",
    "stops or restarts the machine": "shutdown reboot halt poweroff telinit",
    "schedules a command to run later": "at batch systemd-run",
    _DISK: "mkfs mke2fs mkswap fdisk sfdisk gdisk sgdisk parted wipefs blkdiscard cryptsetup "
    "umount swapoff lvremove vgremove pvremove",
    _SYSTEM: "useradd userdel usermod groupadd groupdel passwd chpasswd chsh visudo iptables nft "
    "ufw modprobe rmmod insmod",
    CHANGES_DATABASE: "dropdb dropuser pg_restore mongorestore",
    _PUBLISHES: "semantic-release gh-pages release-it",
}

# Options of the programs below whose values could be taken for subcommands.
VALUED = (
    "-n --namespace --context --kube-context --kubeconfig --profile --region --project -R --repo "
    "-f --file -p --project-name -H --host -C --prefix --filter -w --workspace --cwd --registry "
    "--endpoint-url --output -o --env-file -a --app"
)
GROUPS = (
    *("run", "compose", "container", "image", "system", "volume", "secret", "state"),
    *("config", "db", "migrate"),
)
"""Subcommands whose action is named by the next word."""
_ANY = r"(\S+ )*?"
# Patterns for the start of a command's operands.
BY_SUBCOMMAND = {
    _CREDENTIAL: [
        ("gh glab", "auth token"),
        ("gcloud", _ANY + r"(print-\w+-token|versions access)"),
        ("az", r"account get-access-token|keyvault secret (show|download)|\S+ \S+ keys list"),
        ("aws", r"configure (get|export-credentials)|\S+ get-\S*(secret|token|password)\S*"),
        ("kubectl oc", r"get secrets?(/\S+)?"),
        ("security", r"find-\S+-password|dump-keychain|export"),
        ("secret-tool keyring", "lookup|search|get"),
        ("op", "read|item get"),
        ("pass gopass", r"\S+"),
        ("vault", "read|kv get|print token"),
        ("npm", "token"),
        ("heroku", "auth:token|config(:get)?"),
    ],
    _PUBLISHES: [
        ("npm pnpm yarn bun", r"(npm )?(un)?publish|deprecate|(dist-tag|owner) (add|rm)"),
        ("npm pnpm yarn bun", r"(run )?(deploy|release|publish)(:\S+)?"),
        ("make just task rake", _ANY + r"(deploy|publish)([:_-]\S+)?"),
        ("uv poetry hatch pdm flit deno jsr lerna changeset vsce ovsx maturin", "publish|upload"),
        ("cargo", "publish|yank|owner"),
        ("twine", "upload"),
        ("gem", "push|yank"),
        ("dotnet", "nuget (push|delete)"),
        ("mvn mvnw", _ANY + "(deploy|release:perform)"),
        ("gradle gradlew", _ANY + r"\S*publish(?!\S*Local)\S*"),
        ("docker podman", "(image |manifest |compose )?push"),
        ("goreleaser", "release"),
        ("mkdocs", "gh-deploy"),
        ("eas", "submit|update|deploy"),
        ("hf huggingface-cli", r"upload\S*"),
        ("serverless sls cdk sam firebase netlify wrangler", _ANY + "(deploy|publish)"),
    ],
    CHANGES_REMOTE: [
        ("terraform tofu terragrunt", "apply|destroy|import|taint|force-unlock|state (rm|mv|push)"),
        ("pulumi", "up|destroy|import|stack rm"),
        ("helm", "install|upgrade|uninstall|delete|rollback|push"),
        ("serverless sls cdk sam firebase netlify wrangler", _ANY + r"\S*(destroy|remove|delete)"),
        ("vault", "write|delete|kv (put|delete|destroy)"),
        ("gcloud az doctl fly flyctl", _ANY + "(create|delete|destroy|deploy|update|set|ssh)"),
        ("rclone", "copy|copyto|sync|move|delete|purge"),
    ],
    _DOCKER: [
        ("docker podman", r"rmi?|\S+ prune|(volume|image|container) (rm|remove)|system reset"),
    ],
    CHANGES_DATABASE: [
        ("prisma", "migrate reset"),
        ("alembic", "downgrade base"),
        ("rails rake", _ANY + "db:(drop|reset|purge)"),
        ("manage.py django-admin django", r"flush|reset_db|migrate \S+ zero"),
        ("artisan", "migrate:(fresh|reset|refresh)|db:wipe"),
        ("supabase", "db (reset|push)"),
        ("mix", r"ecto\.(drop|reset)"),
        ("mysqladmin", _ANY + "(drop|shutdown)"),
    ],
    _SYSTEM: [
        ("systemctl", r"(?!status|show|cat|list-|is-)\S+"),
        ("service", r"\S+ (start|stop|restart|reload)"),
        ("launchctl", r"(?!list|print)\S+"),
        ("defaults", "write|delete"),
        ("pip pip3 npm pnpm", "config (set|unset|delete)"),
        ("apt apt-get dnf yum apk brew", "remove|purge|autoremove|uninstall|del"),
    ],
    _DISK: [("diskutil", r"(?!list|info)\S+"), ("mount", r"\S+"), ("zfs zpool", "destroy")],
    "kills processes by name": [("tmux", "kill-server")],
    "changes Dexter's secrets": [("dexter", "secret (set|remove)")],
}

# Clients of services, with the subcommands that change nothing there. All others have a risk.
_LOOKING = _ANY + r"(list|ls|describe|show|get|view|status|logs?|info|version|help|whoami|read)"
REMOTE = {
    **dict.fromkeys(
        ("gh", "glab"),
        r"\S+ (list|view|status|diff|checks|checkout|clone|download|watch|get)"
        "|api|search|status|browse|help|version",
    ),
    **dict.fromkeys(
        ("kubectl", "oc"),
        r"get|describe|logs|top|explain|version|diff|wait|events|kustomize|api-\w+|cluster-info"
        r"|port-forward|auth can-i|rollout (status|history)|config (view|current-context|get-\w+)",
    ),
    "aws": r"\S+ ((describe|list|get|head|validate|filter)-\S+|ls|list|tail|scan|query|wait|help)"
    r"|s3 (cp|sync) s3:\S+ (?!s3:)\S+",
    **dict.fromkeys(("gcloud", "az", "doctl", "fly", "flyctl", "eksctl", "railway"), _LOOKING),
    "gsutil": r"ls|cat|du|stat|cp gs:\S+ (?!gs:)\S+",
    "heroku": r"apps|ps|logs|releases|\S+:info",
    "vercel": "dev|build|ls|list|logs|inspect|whoami|pull",
}

# Patterns for anywhere in a command's arguments.
BY_OPTION = {
    _CREDENTIAL: [
        ("gh", r"^auth status.* (-t|--show-token)"),
        ("kubectl", r"config view.{0,200}--raw"),
        ("gpg", "--export-secret"),
    ],
    _PUBLISHES: [
        ("vercel", r"^$|--prod|^(-y|--yes)$"),
        ("docker podman", r"^(buildx|build|compose) .* --push\b"),
    ],
    CHANGES_REMOTE: [
        (
            "gh",
            r"^api\b(?!.{0,200}(-X|--method)[ =]?GET)(?! graphql(?![\s\S]*mutation))"
            r".{0,500} (-X|--method|-[fF]|--(raw-)?field|--input)",
        )
    ],
    _DOCKER: [("docker podman docker-compose", r"\bdown\b.{0,200} (-v|--volumes|--rmi)\b")],
    CHANGES_DATABASE: [("prisma", "--force-reset|--accept-data-loss")],
    _SYSTEM: [("sysctl", r"=|(^| )-[wp]")],
    "changes scheduled commands": [("crontab", r"^(?!-l$)")],
    "kills processes by name or port": [("fuser", r"(^| )-\w*k"), ("kill-port", "")],
    "starts Dexter with looser permissions": [
        ("dexter", r"--permissions[ =]unrestricted|--no-sandbox|--approve")
    ],
}

DATABASES = ("psql", "mysql", "mariadb", "mongosh", "mongo", "redis-cli", "cqlsh")
CHANGING_STATEMENT = (
    r"(?i)\b(drop(Database|Index)?|truncate|(delete|update|insert)(One|Many)?|alter|create|grant"
    r"|revoke|flushall|flushdb|del|unlink|set|shutdown)\b"
)

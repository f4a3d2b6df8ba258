"""The standard names under which other formats say whose a span is."""

from tracelake.ingest.attribution import Names

_SPELLINGS: Names = {
    "conversation_id": (
        "gen_ai.conversation.id",
        "session.id",
        "langfuse.session.id",
        "gcp.vertex.agent.session_id",
        "thread_id",
        "conversation_id",
        "conversationId",
        "session_id",
        "sessionId",
        "chat_id",
    ),
    "user_id": ("identity.user.id", "user.id", "enduser.id", "langfuse.user.id", "user_id", "userId"),
    "organization": ("introspection.org.id", "organization"),
    "project": ("introspection.project.id", "project"),
    "runtime_group": ("introspection.runtime.group_id", "runtime_group"),
    "recipe_git_commit_sha": (
        "introspection.recipe.git_commit_sha",
        "recipe_git_commit_sha",
        "vcs.ref.head.revision",
        "langfuse.release",
        "release",
        "revision_id",
    ),
    "environment": (
        "introspection.environment",
        "deployment.environment.name",
        "deployment.environment",
        "langfuse.environment",
        "environment",
    ),
    "experiment": ("introspection.experiment.id", "experiment"),
}
NAMES: Names = {column: (f"tracelake.{column}", *names) for column, names in _SPELLINGS.items()}

METADATA_PREFIXES = (
    "introspection.metadata.",
    "traceloop.association.properties.",
    "ai.telemetry.metadata.",
    "langfuse.trace.metadata.",
    "langsmith.metadata.",
)

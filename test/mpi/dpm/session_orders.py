"""Legal orders in which three ranks start and end MPI, as steps of lifetime.cpp."""

ALL = "talk=0,1,2"

ORDERS = {
    "one rank uses a session while the others are outside MPI": (
        "0@open 0@talk=0 0@close 0@touch={flag} await={flag}"
    ),
    "one rank uses a session before the world": "0@open 0@close init finalize",
    "one rank opens another session": f"open {ALL} close 0@open 0@close",
    "one rank ends its session before the world starts": (
        f"open {ALL} 0@close init 1@close 2@close finalize"
    ),
    "one rank ends its session before the others": (
        f"open {ALL} 0@close 0@touch={{flag}} await={{flag}} 1@close 2@close"
    ),
    "two ranks talk while the third never starts MPI": (
        "0@open 2@open 0@talk=0,2 2@talk=0,2 0@close 2@close"
    ),
    "pairs talk, and then the world starts": (
        "open talk=0,1 talk=2,1 close init finalize open talk=0,2 close"
    ),
    "two groups make an intercommunicator": "open bridge=0,2 close",
    "a first session talks to a second": f"open 0@close 0@open {ALL} 1@close 1@open {ALL} close",
    "a session that spans the world's end talks to later ones": (
        f"init 2@open finalize 0@open 1@open {ALL} close"
    ),
    "one rank uses a session after the world": "init finalize 1@open 1@close",
    "sessions follow a world that one rank began early": (
        f"0@open 0@close init finalize open {ALL} close"
    ),
    "pairs talk after the world": "init finalize open talk=0,2 talk=2,1 close",
    "threads open sessions": "threads=3",
}


def steps_of(order: str, folder: object) -> list[str]:
    return [step.format(flag=f"{folder}/flag") for step in ORDERS[order].split()]

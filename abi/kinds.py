"""The kinds of parameter: what each is in C, and what an implementation receives for it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Kind:
    c_type: str
    # Its type in a large-count twin, if it widens. A function with such a parameter has a twin.
    wide_type: str = ""
    # Whether C passes even an input by address.
    by_address: bool = False
    # What an implementation receives for an input, and the expression that checks and converts it.
    # {0} is the parameter and {comm} the call's communicator. By default it is passed as it is.
    argument: str = ""
    conversion: str = "{0}"
    # Whether the call's errors go to this object's handler.
    takes_errors: bool = False
    # For a handle, what a call that fails leaves in an output.
    null: str = ""


def _integer(c_type: str, wide_type: str, conversion: str = "{0}") -> Kind:
    return Kind(c_type, wide_type, argument="MPI_Count", conversion=conversion)


def _handle(
    c_type: str, argument: str = "", function: str = "", takes_errors: bool = False
) -> Kind:
    return Kind(
        c_type,
        argument=argument,
        conversion=function + "({0})" if function else "{0}",
        takes_errors=takes_errors,
        null=c_type.upper() + "_NULL",
    )


_INFO = "const mpi::Info&"
_ERROR_HANDLER = "std::shared_ptr<mpi::ErrorHandler>"

KINDS = {
    "int": Kind("int"),
    "bool": Kind("int", argument="bool", conversion="{0} != 0"),
    "double": Kind("double"),
    "aint": Kind("MPI_Aint"),
    "offset": Kind("MPI_Offset"),
    "large": Kind("MPI_Count"),
    "fint": Kind("MPI_Fint"),
    # A position in an array, which Fortran counts from 1.
    "index": Kind("int"),
    # How many requests or partitions there are.
    "length": Kind("int", conversion='to_count({0}, "{0}")'),
    # Integers that widen. Only a count is refused for being negative.
    "count": _integer("int", "MPI_Count", 'to_count({0}, "{0}")'),
    "number": _integer("int", "MPI_Count"),
    "displacement": _integer("int", "MPI_Aint"),
    "bytes": _integer("MPI_Aint", "MPI_Count"),
    # Envelopes.
    "dest": Kind("int", argument="pml::Rank", conversion="to_destination({0}, {comm})"),
    "source": Kind("int", argument="pml::Rank", conversion="to_source({0}, {comm})"),
    "root": Kind("int", argument="pml::Rank", conversion="to_root({0}, {comm})"),
    "tag": Kind("int", argument="pml::Tag", conversion="to_tag({0})"),
    "tag_or_any": Kind("int", argument="pml::Tag", conversion="to_tag_or_any({0})"),
    # Handles.
    "comm": _handle("MPI_Comm", "mpi::Communicator&", "to_communicator", takes_errors=True),
    "session": _handle("MPI_Session", "mpi::Session&", "to_session", takes_errors=True),
    "file": _handle("MPI_File", "io::File&", "to_file", takes_errors=True),
    "datatype": _handle("MPI_Datatype", "datatype::Type&", "to_type"),
    "op": _handle("MPI_Op", "datatype::Operator&", "to_operator"),
    "group": _handle("MPI_Group", "const mpi::Group&", "to_group"),
    "info": _handle("MPI_Info", "mpi::Info&", "to_info"),
    "errhandler": _handle("MPI_Errhandler", _ERROR_HANDLER, "to_error_handler"),
    "request": _handle("MPI_Request", takes_errors=True),
    "message": _handle("MPI_Message", takes_errors=True),
    "stream": _handle("MPIX_Stream"),
    "win": _handle("MPI_Win", "rma::Window&", "to_window", takes_errors=True),
    # An info that may be MPI_INFO_NULL.
    "hints": _handle("MPI_Info", _INFO, "to_hints"),
    # The handler of an object that the call creates, which also takes the call's own errors.
    "first_errhandler": _handle("MPI_Errhandler", _ERROR_HANDLER, "to_error_handler"),
    # Handles that matter only on some ranks, or that may be null.
    "unchecked_comm": Kind("MPI_Comm"),
    "unchecked_win": Kind("MPI_Win"),
    "unchecked_datatype": Kind("MPI_Datatype"),
    "unchecked_op": Kind("MPI_Op"),
    "unchecked_info": Kind("MPI_Info"),
    "unchecked_file": Kind("MPI_File", takes_errors=True),
    # A choice buffer; and a value that MPI only keeps or hands back.
    "memory": Kind("void", by_address=True),
    "pointer": Kind("void*"),
    # Text with its ending null; and room for text, whose size the implementation works out.
    "string": Kind(
        "char", by_address=True, argument="std::string_view", conversion='to_string({0}, "{0}")'
    ),
    "chars": Kind("char", by_address=True),
    "status": Kind("MPI_Status", by_address=True),
    "f08_status": Kind("MPI_F08_status", by_address=True),
    # An array, MPI_UNWEIGHTED or MPI_WEIGHTS_EMPTY.
    "weights": Kind("int", by_address=True),
    # A first rank, a last rank and a stride.
    "range": Kind("int"),
    "argv": Kind("char**"),
    "argvs": Kind("char***"),
    "main_argc": Kind("int*"),
    "main_argv": Kind("char***"),
    # The tool interface.
    "enumtype": Kind("MPI_T_enum"),
    "cvar": _handle("MPI_T_cvar_handle"),
    "pvar": _handle("MPI_T_pvar_handle"),
    "pvar_session": _handle("MPI_T_pvar_session"),
    "event_registration": Kind("MPI_T_event_registration"),
    "event_instance": Kind("MPI_T_event_instance"),
    "cb_safety": Kind("MPI_T_cb_safety"),
    "source_order": Kind("MPI_T_source_order"),
}


@dataclass(frozen=True)
class Compound:
    """Parameters that mean one thing together. The first has the direction of the whole."""

    parts: tuple[str, ...]
    argument: str
    conversion: str


_BUFFER_ARGUMENTS = "BufferArguments{{{0}, {1}, {2}, {3}}}"

COMPOUNDS = {
    # A buffer that always matters, and so is checked at once.
    "data": Compound(
        ("memory", "count", "datatype"),
        "const datatype::Buffer&",
        "to_buffer({0}, {1}, type_for_count({2}, {1}))",
    ),
    # Buffers that may be in place, or ignored on this rank.
    "buffer_arg": Compound(
        ("memory", "count", "datatype"),
        "const BufferArgument&",
        "BufferArgument{{{0}, {1}, type_for_count({2}, {1})}}",
    ),
    "buffer_args": Compound(
        ("memory", "count[*]", "displacement[*]", "datatype"),
        "const BufferArguments&",
        _BUFFER_ARGUMENTS,
    ),
    "typed_buffer_args": Compound(
        ("memory", "count[*]", "displacement[*]", "datatype[*]"),
        "const BufferArguments&",
        _BUFFER_ARGUMENTS,
    ),
    "far_typed_buffer_args": Compound(
        ("memory", "count[*]", "aint[*]", "datatype[*]"),
        "const BufferArguments&",
        _BUFFER_ARGUMENTS,
    ),
    # A string and its length, both outputs.
    "text": Compound(("string", "out int"), "std::string", ""),
}

# The handles that convert to and from integers, by the prefix of their functions.
CONVERTIBLE_HANDLES = {
    "Comm": "comm",
    "Errhandler": "errhandler",
    "File": "file",
    "Group": "group",
    "Info": "info",
    "Message": "message",
    "Op": "op",
    "Request": "request",
    "Session": "session",
    "Type": "datatype",
    "Win": "win",
}


def kind_named(name: str) -> Kind:
    """A name that starts with a capital is that of a callback."""
    return Kind(f"MPI_{name}*") if name[0].isupper() else KINDS[name]

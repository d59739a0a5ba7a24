"""Books a run's energy by a model, where no meter covers the processor."""

from greencc.attribute.booking import Booking, book_by_thread, book_by_time
from greencc.attribute.cpu_time import CpuTime
from greencc.models.cpu_time import cpu_time_model
from greencc.models.microarchitecture import detect_cpu
from greencc.profile.header import ModelInput, PowerModel
from greencc.record.recording import Recording


def book_modelled(recording: Recording, time: CpuTime) -> tuple[Booking, PowerModel]:
    """Return the booking, and the model with what it came to for each busy CPU."""
    if energy := recording.thread_energy:
        booking, events = book_by_thread(recording, time, energy), energy.model
        watts = booking.total_joules / (time.total or 1)
        low, high = watts * events.low_factor, watts * events.high_factor
        return booking, PowerModel(events.name, watts, low, high, energy.fitted, ModelInput.EVENTS)
    model = cpu_time_model(recording.cpu or detect_cpu(), recording.tenancy)
    booking = book_by_time(recording, time, model.slope_watts, model.step_watts)
    # Threads that ran at once shared the step, so a busy CPU cost less than a lone one does.
    part = booking.total_joules / time.total / model.watts if model.step_watts and time.total else 1
    return booking, PowerModel(
        model.name,
        model.watts * part,
        model.low_watts * part,
        model.high_watts * part,
        model.fitted,
        ModelInput.CPU_TIME,
        model.tenancy,
        model.step_watts,
        model.slope_watts,
    )

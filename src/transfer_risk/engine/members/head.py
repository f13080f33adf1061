"""The paper's head, which starts from one source's and is then trained on the labels."""

from dataclasses import replace

from transfer_risk.core.errors import InputError
from transfer_risk.engine.heads import inherited_sharpness, starting_head, target_examples
from transfer_risk.engine.lesson import Fitted, Lesson
from transfer_risk.methods.head import Head, start_head
from transfer_risk.methods.model import Model
from transfer_risk.methods.training import head_sharpness, new_head, train_model


def _trained(lesson: Lesson) -> Model:
    """Train the head for the model's file, and at a greater depth, the backbone with it."""
    task, plan, start = lesson.task, lesson.plan, starting_head(lesson)
    examples, rows = task.examples(plan.encoders, plan.transport), lesson.target.rows
    schedule, tuner = task.settings.transfer, None
    if start is None:
        head = new_head(examples, task.settings.source_model, task.seed)
    else:
        head = start_head(start, examples.take(rows))
    model = task.model(plan, head)
    if not len(rows):
        return replace(model, provenance={"epochs": 0, "training_loss": 0.0, "converged": True})
    if schedule.depth != "head":
        from transfer_risk.methods.tuning import Tuner

        if not task.target.modality.has_pixels or len(plan.encoders) > 1:
            raise InputError(f"The depth {schedule.depth} needs images and one encoder. Use head.")
        pixels, workspace = plan.transport(task.target.pixels), task.workspace
        runtime = workspace.extractor.resolve()
        tuner = Tuner(pixels, schedule.depth, runtime, workspace.cache.checkpoints)
    trained = train_model(model, examples, rows, schedule, task.seed, tuner)
    task.workspace.warn(*trained.warnings)
    if tuner is not None:
        tuner.discard_checkpoints()
    facts = {
        "epochs": sum(len(history.losses) for history in trained.histories),
        "training_loss": trained.histories[-1].losses[-1],
        "converged": all(history.converged for history in trained.histories),
    }
    return replace(trained.model, provenance=facts)


def suits(lesson: Lesson) -> float:
    return 1.0


def fit(lesson: Lesson) -> Fitted:
    head = lesson.guide.predictor
    assert isinstance(head, Head)
    inherited = inherited_sharpness(lesson) if lesson.guide.known.all() else None
    factor = head_sharpness(head, target_examples(lesson), inherited)

    def stored(_: Model) -> Model:
        model = _trained(lesson)
        return replace(model, head=model.head.scaled(factor))

    return Fitted(head.scaled(factor), stored=stored)

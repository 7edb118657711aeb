"""Writes a count in the form that a question asked for."""

from dataclasses import dataclass

from num2words import num2words

from countlens.models.counter.vocabulary import Subject, wording

_LARGEST_IN_WORDS = 999  # `read_count` reads no larger number word, so a larger count stays in digits.


@dataclass(frozen=True)
class Template:
    """The text around the number, such as "<answer>" and "</answer>"."""

    before: str = ""
    after: str = ""
    is_json: bool = False
    """Whether the number is a JSON value, so that a word or a letter in its place needs quotes."""


@dataclass(frozen=True)
class CountRequest:
    """A question for the plain number of a subject, and the form that its reply must have."""

    subject: Subject
    in_words: bool = False
    in_sentence: bool = False
    letters: tuple[tuple[str, int], ...] = ()
    """The options of a multiple-choice question: each letter with its count."""
    template: Template = Template()

    def reply(self, count: int) -> str:
        """The count is never moved to an option. If no letter stands for it, the reply has the number itself."""
        value = self._value(count)
        if self.in_sentence:
            return self._sentence(value, count)
        if self.template.is_json and not value.isdigit():
            value = f'"{value}"'
        return self.template.before + value + self.template.after

    def _value(self, count: int) -> str:
        for letter, option in self.letters:
            if option == count:
                return letter
        return number_word(count) if self.in_words and count <= _LARGEST_IN_WORDS else str(count)

    def _sentence(self, value: str, count: int) -> str:
        noun = wording(self.subject, count)
        if noun is None:
            return f"The number of {self.subject.label} is {value}."
        verb = "is" if count == 1 else "are"
        return f"There {verb} {value} {noun}."


def number_word(count: int) -> str:
    """For example, "twenty-one"."""
    return str(num2words(count))

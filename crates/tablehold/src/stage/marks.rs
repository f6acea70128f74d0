//! What a front end knows of an input's column, and Arrow's types cannot say.

use arrow_schema::Field;

/// A mark in the metadata of an input's field.
#[derive(Clone, Copy, Debug)]
pub enum InputMark {
    /// If the table has no such column, the write leaves it out, with a notice.
    Optional,
    /// Some input rows omitted the column, and hold a null for that reason.
    Partial,
    /// Its floats come from a language that has only one type for them. They are read as their text
    /// would be, so 2.2 fits a `float32`.
    Untyped,
}

impl InputMark {
    /// The same field, with this mark too.
    pub fn put_on(self, mut field: Field) -> Field {
        field.metadata_mut().insert(self.key().to_owned(), String::new());
        field
    }

    pub(crate) fn is_on(self, field: &Field) -> bool {
        field.metadata().contains_key(self.key())
    }

    fn key(self) -> &'static str {
        match self {
            InputMark::Optional => "tablehold.optional",
            InputMark::Partial => "tablehold.partial",
            InputMark::Untyped => "tablehold.untyped",
        }
    }
}

//! What is known of a load's columns before any input is read.

use arrow_schema::{Schema, SchemaRef};

/// The columns, or only some types. Types are in their stored form.
#[derive(Clone, Debug)]
pub enum KnownColumns {
    /// These are the columns. An input may lack nullable ones, and may have no others.
    Exactly(SchemaRef),
    /// The inputs say which columns there are. The types of those not named here are inferred.
    Types(KnownTypes),
}

/// The types of some of the columns that an input may have.
#[derive(Clone, Debug)]
pub struct KnownTypes {
    /// These types hold as they are.
    pub fixed: SchemaRef,
    /// These are widened if a value needs it, and their structs can gain fields.
    pub widening: SchemaRef,
    /// The columns of an input that has no header, if it has this many.
    pub names: Vec<String>,
}

impl KnownTypes {
    /// Types that hold as they are.
    pub fn fixed(fixed: SchemaRef) -> KnownTypes {
        let names = fixed.fields().iter().map(|field| field.name().clone()).collect();
        KnownTypes { fixed, widening: Schema::empty().into(), names }
    }

    /// The fixed columns, and then the others.
    pub fn all(&self) -> Schema {
        Schema::new([&self.fixed.fields()[..], self.widening.fields()].concat())
    }
}

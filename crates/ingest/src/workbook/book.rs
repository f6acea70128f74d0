//! Opening a workbook, and taking the cells of one sheet.

use std::fs::File;
use std::io::{BufReader, Read, Seek};

use calamine::{Data, DataRef, Ods, Reader, SheetType, SheetVisible, Sheets, Xls, Xlsb, Xlsx};
use tablehold_expr::{folded, list_names};
use zip::ZipArchive;

use super::limit::{Result, check_size};
use super::sheet::Sheet;
use crate::{ReadOptions, spell};

const OLD_EXCEL_MAGIC: [u8; 4] = [0xd0, 0xcf, 0x11, 0xe0];

type Book = Sheets<BufReader<File>>;

/// Reads the sheet that the options name, or else the first that is not hidden.
pub(crate) fn read_sheet(
    file: File,
    options: &ReadOptions,
    notices: &mut Vec<String>,
) -> Result<Sheet> {
    let mut book = open(file)?;
    let name = choose_sheet(&book, options.sheet.as_deref(), notices)?;
    let mut sheet = Sheet::new(options);
    // Two of the formats can be read a cell at a time. The others are in memory by now.
    match &mut book {
        Sheets::Xlsx(book) => {
            let (mut cells, mut uncomputed) = (book.worksheet_cells_reader(&name)?, None);
            while let Some(cell) = cells.next_cell_with_formula_metadata()? {
                if cell.formula.is_some() && cell.value == DataRef::Empty {
                    uncomputed.get_or_insert(cell.pos.0 + 1);
                }
                sheet.add(cell.pos, &cell.value)?;
            }
            notices.extend(uncomputed.map(|row| format!(
                "formulas that have no saved result are null, the first in row {row}; open the workbook in a spreadsheet and save it"
            )));
        }
        Sheets::Xlsb(book) => {
            let mut cells = book.worksheet_cells_reader(&name)?;
            while let Some(cell) = cells.next_cell()? {
                sheet.add(cell.get_position(), cell.get_value())?;
            }
        }
        _ => {
            let cells = book.worksheet_range(&name)?;
            let (top, left) = cells.start().unwrap_or_default();
            for (row, column, value) in cells.used_cells() {
                sheet.add((top + row as u32, left + column as u32), &borrowed(value))?;
            }
        }
    }
    sheet.check_size().map(|()| sheet)
}

fn open(mut file: File) -> Result<Book> {
    let mut magic = Vec::new();
    (&file).take(4).read_to_end(&mut magic)?;
    file.rewind()?;
    check_size(file.metadata()?.len().into())?;
    let mut file = BufReader::new(file);
    if magic == OLD_EXCEL_MAGIC {
        // A newer workbook that has a password is in this container too.
        if let Err(error @ calamine::XlsxError::Password) = Xlsx::new(&mut file) {
            return Err(error.into());
        }
        file.rewind()?;
        return Ok(Sheets::Xls(Xls::new(file)?));
    } else if magic.is_empty() {
        return Err("it is empty".into());
    } else if !magic.starts_with(b"PK") {
        return Err(format!(
            "it is not one; if it is CSV, use {}",
            spell::word("format", "csv", "Format::Csv")
        )
        .into());
    }
    // `zip` fails on an entry that is longer than it says, so the stated sizes can be trusted.
    let mut archive = ZipArchive::new(file)?;
    let sizes = (0..archive.len()).map(|at| Ok(u128::from(archive.by_index_raw(at)?.size())));
    check_size(sizes.sum::<Result<u128>>()?)?;
    let [is_ods, is_xlsb] =
        ["content.xml", "xl/workbook.bin"].map(|name| archive.index_for_name(name).is_some());
    let mut file = archive.into_inner();
    file.rewind()?;
    Ok(match (is_ods, is_xlsb) {
        (true, _) => Sheets::Ods(Ods::new(file)?),
        (_, true) => Sheets::Xlsb(Xlsb::new(file)?),
        _ => Sheets::Xlsx(Xlsx::new(file)?),
    })
}

/// `wanted` is a sheet's name in any case, or else its number from 1.
fn choose_sheet(book: &Book, wanted: Option<&str>, notices: &mut Vec<String>) -> Result<String> {
    let sheets = book.sheets_metadata();
    let shown = || {
        sheets
            .iter()
            .filter(|it| it.typ == SheetType::WorkSheet && it.visible == SheetVisible::Visible)
    };
    let Some(wanted) = wanted else {
        let first = shown().next().ok_or("it has no sheet that is not hidden")?;
        if shown().count() > 1 {
            let (others, option) =
                (list_names(shown().skip(1).map(|it| it.name.as_str())), spell::option("sheet"));
            notices.push(format!(
                "only its first sheet, {:?}, is read; {option} chooses among {others}",
                first.name
            ));
        }
        return Ok(first.name.clone());
    };
    let named = sheets.iter().find(|it| folded(it.name.trim()) == folded(wanted.trim()));
    match named.or_else(|| sheets.get(wanted.trim().parse::<usize>().ok()?.checked_sub(1)?)) {
        Some(sheet) => Ok(sheet.name.clone()),
        None => {
            let names = list_names(sheets.iter().map(|it| it.name.as_str()));
            Err(format!("it has no sheet {wanted:?}; its sheets are {names}").into())
        }
    }
}

fn borrowed(value: &Data) -> DataRef<'_> {
    match value {
        Data::Int(it) => DataRef::Int(*it),
        Data::Float(it) => DataRef::Float(*it),
        Data::String(it) => DataRef::SharedString(it),
        Data::Bool(it) => DataRef::Bool(*it),
        Data::DateTime(it) => DataRef::DateTime(*it),
        Data::DateTimeIso(it) => DataRef::DateTimeIso(it.clone()),
        Data::DurationIso(it) => DataRef::DurationIso(it.clone()),
        Data::Error(it) => DataRef::Error(it.clone()),
        Data::Empty => DataRef::Empty,
    }
}

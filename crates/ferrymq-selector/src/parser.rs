//! The grammar: one method for each level of precedence, loosest first.
//!
//! Operands whose type is evident are checked here. A name can hold anything, so it passes every check.

use crate::error::{Cause, Fault};
use crate::expression::Expression;
use crate::like::Pattern;
use crate::number::{Arithmetic, Comparison};
use crate::token::{Token, Tokens};
use crate::{MAX_DEPTH, Value};

pub(crate) fn parse(text: &str) -> Result<Expression, Fault> {
    let mut parser = Parser { tokens: Tokens::new(text)?, depth: 0 };
    if parser.tokens.current == Token::End {
        return Ok(Expression::Constant(Value::Bool(true)));
    }
    let selector = parser.disjunction()?;
    parser.tokens.expect(Token::End, "an operator or the end")?;
    selector.require(Type::Condition)
}

#[derive(Clone, Copy, PartialEq)]
enum Type {
    Condition,
    Number,
    Text,
}

impl Type {
    fn name(self) -> &'static str {
        match self {
            Self::Condition => "a condition",
            Self::Number => "a number",
            Self::Text => "a string",
        }
    }
}

/// An expression and the byte offset where it starts.
struct Operand {
    expression: Expression,
    offset: usize,
}

impl Operand {
    fn evident_type(&self) -> Option<Type> {
        match self.expression {
            Expression::Name(_) => None,
            Expression::Text(_) => Some(Type::Text),
            Expression::Constant(Value::Bool(_)) => Some(Type::Condition),
            Expression::Constant(_) | Expression::Arithmetic(..) => Some(Type::Number),
            _ => Some(Type::Condition),
        }
    }

    fn require(self, expected: Type) -> Result<Expression, Fault> {
        match self.evident_type() {
            Some(found) if found != expected => {
                Err(Cause::Expected { expected: expected.name(), found: found.name().into() }
                    .at(self.offset))
            }
            _ => Ok(self.expression),
        }
    }

    fn require_ordered(self) -> Result<Expression, Fault> {
        let offset = self.offset;
        self.require(Type::Number).map_err(|_| Cause::Unordered.at(offset))
    }
}

struct Parser<'t> {
    tokens: Tokens<'t>,
    depth: usize,
}

type Rule<'t> = fn(&mut Parser<'t>) -> Result<Operand, Fault>;

impl<'t> Parser<'t> {
    fn disjunction(&mut self) -> Result<Operand, Fault> {
        let first = self.conjunction()?;
        self.logical_chain(first, Token::Or, Self::conjunction, Expression::Or)
    }

    fn conjunction(&mut self) -> Result<Operand, Fault> {
        let first = self.negation()?;
        self.logical_chain(first, Token::And, Self::negation, Expression::And)
    }

    fn logical_chain(
        &mut self,
        first: Operand,
        operator: Token<'_>,
        term: Rule<'t>,
        join: fn(Box<[Expression]>) -> Expression,
    ) -> Result<Operand, Fault> {
        if self.tokens.current != operator {
            return Ok(first);
        }
        let offset = first.offset;
        let mut terms = vec![first.require(Type::Condition)?];
        while self.tokens.eat(operator)? {
            terms.push(term(self)?.require(Type::Condition)?);
        }
        Ok(Operand { expression: join(terms.into()), offset })
    }

    fn negation(&mut self) -> Result<Operand, Fault> {
        let offset = self.tokens.offset;
        if !self.tokens.eat(Token::Not)? {
            return self.predicate();
        }
        let operand = self.nested(offset, Self::negation)?.require(Type::Condition)?;
        Ok(Operand { expression: Expression::Not(Box::new(operand)), offset })
    }

    fn predicate(&mut self) -> Result<Operand, Fault> {
        let left = self.sum()?;
        let offset = left.offset;
        let expression = match self.tokens.current {
            Token::Comparison(comparison) => self.comparison(left, comparison),
            Token::Is => self.null_test(left),
            Token::Not | Token::Between | Token::In | Token::Like => self.negatable_test(left),
            _ => return Ok(left),
        }?;
        if let Token::Comparison(_) = self.tokens.current {
            return Err(Cause::ChainedComparison.at(self.tokens.offset));
        }
        Ok(Operand { expression, offset })
    }

    fn comparison(&mut self, left: Operand, comparison: Comparison) -> Result<Expression, Fault> {
        self.tokens.advance()?;
        let right = self.sum()?;
        let operands = if !comparison.is_equality() {
            [left.require_ordered()?, right.require_ordered()?]
        } else if [left.evident_type(), right.evident_type()].contains(&Some(Type::Condition)) {
            // `TRUE = 0` is a reserved word mistaken for a name.
            [left.require(Type::Condition)?, right.require(Type::Condition)?]
        } else {
            [left.expression, right.expression]
        };
        Ok(Expression::Compare(comparison, Box::new(operands)))
    }

    fn null_test(&mut self, left: Operand) -> Result<Expression, Fault> {
        self.tokens.advance()?;
        let negated = self.tokens.eat(Token::Not)?;
        self.tokens.expect(Token::Null, "NULL")?;
        Ok(negate_if(negated, Expression::IsNull(Box::new(left.expression))))
    }

    fn negatable_test(&mut self, left: Operand) -> Result<Expression, Fault> {
        let negated = self.tokens.eat(Token::Not)?;
        if self.tokens.eat(Token::Between)? {
            return self.range(left).map(if negated {
                Expression::NotBetween
            } else {
                Expression::Between
            });
        }
        let test = if self.tokens.eat(Token::In)? {
            Expression::In(Box::new(left.require(Type::Text)?), self.list()?)
        } else {
            self.tokens.expect(Token::Like, "BETWEEN, IN or LIKE")?;
            Expression::Like(Box::new(left.require(Type::Text)?), self.pattern()?)
        };
        Ok(negate_if(negated, test))
    }

    fn range(&mut self, value: Operand) -> Result<Box<[Expression; 3]>, Fault> {
        let value = value.require_ordered()?;
        let low = self.sum()?.require_ordered()?;
        self.tokens.expect(Token::And, "AND")?;
        Ok(Box::new([value, low, self.sum()?.require_ordered()?]))
    }

    fn list(&mut self) -> Result<Box<[Box<str>]>, Fault> {
        self.tokens.expect(Token::Open, "a list in parentheses")?;
        let mut items = vec![self.string()?];
        while self.tokens.eat(Token::Comma)? {
            items.push(self.string()?);
        }
        self.tokens.expect(Token::Close, "a comma or a closing parenthesis")?;
        items.sort_unstable();
        Ok(items.into())
    }

    fn pattern(&mut self) -> Result<Box<Pattern>, Fault> {
        let offset = self.tokens.offset;
        let pattern = self.string()?;
        let escape = if self.tokens.eat(Token::Escape)? {
            let offset = self.tokens.offset;
            Some(self.string()?.parse().map_err(|_| Cause::EscapeLength.at(offset))?)
        } else {
            None
        };
        Pattern::compile(&pattern, escape).map(Box::new).map_err(|cause| cause.at(offset))
    }

    fn string(&mut self) -> Result<Box<str>, Fault> {
        let Token::Text(text) = self.tokens.current else {
            return Err(self.tokens.unexpected("a string in single quotes"));
        };
        self.tokens.advance()?;
        Ok(text.replace("''", "'").into())
    }

    fn sum(&mut self) -> Result<Operand, Fault> {
        let first = self.product()?;
        self.arithmetic_chain(first, &[Arithmetic::Add, Arithmetic::Subtract], Self::product)
    }

    fn product(&mut self) -> Result<Operand, Fault> {
        let first = self.factor()?;
        self.arithmetic_chain(
            first,
            &[Arithmetic::Multiply, Arithmetic::Divide, Arithmetic::Remainder],
            Self::factor,
        )
    }

    fn arithmetic_chain(
        &mut self,
        first: Operand,
        operators: &[Arithmetic],
        term: Rule<'t>,
    ) -> Result<Operand, Fault> {
        let mut steps = Vec::new();
        while let Token::Arithmetic(operator) = self.tokens.current
            && operators.contains(&operator)
        {
            self.tokens.advance()?;
            steps.push((operator, term(self)?.require(Type::Number)?));
        }
        if steps.is_empty() {
            return Ok(first);
        }
        let offset = first.offset;
        Ok(Operand {
            expression: Expression::Arithmetic(
                Box::new(first.require(Type::Number)?),
                steps.into(),
            ),
            offset,
        })
    }

    fn factor(&mut self) -> Result<Operand, Fault> {
        let offset = self.tokens.offset;
        let expression = match self.tokens.current {
            Token::Open => self.group(),
            Token::Arithmetic(Arithmetic::Add) => self.signed(false),
            Token::Arithmetic(Arithmetic::Subtract) => self.signed(true),
            _ => self.leaf(false),
        }?;
        Ok(Operand { expression, offset })
    }

    fn group(&mut self) -> Result<Expression, Fault> {
        let offset = self.tokens.offset;
        self.tokens.advance()?;
        let inner = self.nested(offset, Self::disjunction)?;
        self.tokens.expect(Token::Close, "an operator or a closing parenthesis")?;
        Ok(inner.expression)
    }

    fn signed(&mut self, negative: bool) -> Result<Expression, Fault> {
        let offset = self.tokens.offset;
        self.tokens.advance()?;
        if let Token::Number(_) = self.tokens.current {
            return self.leaf(negative);
        }
        // Multiplying by the narrowest one keeps the operand's type, and gives -0.0 where subtracting would not.
        let sign = Expression::Constant(Value::Int(if negative { -1 } else { 1 }));
        let operand = self.nested(offset, Self::factor)?.require(Type::Number)?;
        Ok(Expression::Arithmetic(Box::new(sign), Box::new([(Arithmetic::Multiply, operand)])))
    }

    fn leaf(&mut self, negative: bool) -> Result<Expression, Fault> {
        let offset = self.tokens.offset;
        let leaf = match self.tokens.current {
            Token::Text(_) => return self.string().map(Expression::Text),
            Token::Name(name) => Expression::Name(name.into()),
            Token::QuotedName(name) => Expression::Name(name.replace("\"\"", "\"").into()),
            Token::Number(numeral) => {
                Expression::Constant(numeral.value(negative).map_err(|cause| cause.at(offset))?)
            }
            Token::Bool(truth) => Expression::Constant(Value::Bool(truth)),
            Token::Null => return Err(Cause::NullOperand.at(offset)),
            _ => return Err(self.tokens.unexpected("a name or a value")),
        };
        self.tokens.advance()?;
        Ok(leaf)
    }

    /// Every cycle in the grammar passes through here, which bounds the stack of parsing, evaluation and drop.
    fn nested(&mut self, offset: usize, rule: Rule<'t>) -> Result<Operand, Fault> {
        if self.depth == MAX_DEPTH {
            return Err(Cause::TooDeep.at(offset));
        }
        self.depth += 1;
        let operand = rule(self);
        self.depth -= 1;
        operand
    }
}

fn negate_if(negated: bool, condition: Expression) -> Expression {
    if negated { Expression::Not(Box::new(condition)) } else { condition }
}
